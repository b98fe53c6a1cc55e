package cluster_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

const host = "guard.system.svc"

func served(t *testing.T, r *cluster.Reconciler) *tls.Certificate {
	t.Helper()
	pair, err := r.GetCertificate(nil)
	check(t, err)
	return pair
}

func trustedCAs(t *testing.T, client *fake.Clientset, r *cluster.Reconciler) bundle.Bundle {
	t.Helper()
	cas := bundle.Parse(live(t, client).Webhooks[0].ClientConfig.CABundle)
	check(t, cas.Verify(served(t, r), host, time.Now()))
	return cas
}

func secretOf(t *testing.T, client *fake.Clientset) *corev1.Secret {
	t.Helper()
	secret, err := client.CoreV1().Secrets("system").Get(t.Context(), "guard", metav1.GetOptions{})
	check(t, err)
	return secret
}

func issue(t *testing.T, host string) (certs.State, map[string][]byte) {
	t.Helper()
	s, _, err := certs.Renew(certs.State{}, certs.Options{Hosts: []string{host}}, time.Now(), false)
	check(t, err)
	return s, map[string][]byte{"tls.crt": s.Cert, "tls.key": s.Key, "ca.crt": s.CABundle}
}

// The fixture was issued for the fake clock's first moment, with all keys in use:
// a retired CA, the one that signs, and the next.
func TestASecretOfTheFirstReleaseOpensWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		want := stored[corev1.Secret](t, "secret")
		client := newClient(want.DeepCopy())
		r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}}
		start(t, r)
		pass(time.Second)
		wantEqual(t, secretOf(t, client).Data, want.Data)
		wantEqual(t, served(t, r).Leaf.Raw, bundle.Parse(want.Data["tls.crt"])[0].Raw)
		wantEqual(t, len(trustedCAs(t, client, r)), 3)

		pass(10 * time.Second)
		wantEqual(t, secretOf(t, client).Data["ca.key"], want.Data["next-ca.key"])
		wantEqual(t, secretOf(t, client).Data["retire-at"], want.Data["retire-at"])
	})
}

func TestRotationsKeepTheServedCertificateTrusted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "guard"}})
		r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config,
			Secret: &cluster.Secret{Options: certs.Options{CALifetime: 30 * time.Second, Lifetime: 10 * time.Second}}}
		start(t, r)
		issuers, earlier := map[string]bool{}, trustedCAs(t, client, r)
		for range 200 {
			pass(500 * time.Millisecond)
			// An API server that is half a second behind trusts it too.
			check(t, earlier.Verify(served(t, r), host, time.Now()))
			earlier, issuers[served(t, r).Leaf.Issuer.CommonName] = trustedCAs(t, client, r), true
		}
		wantEqual(t, len(issuers), 5)
	})
}

func TestALostCAIsReplacedWithoutABreak(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}}
		start(t, r)
		pass(time.Minute)
		old := served(t, r)
		check(t, client.CoreV1().Secrets("system").Delete(t.Context(), "guard", metav1.DeleteOptions{}))
		pass(time.Second)
		wantEqual(t, len(trustedCAs(t, client, r)), 2)
		wantEqual(t, served(t, r).Leaf.Raw, old.Leaf.Raw)
		pass(10 * time.Second)
		wantEqual(t, served(t, r).Leaf.Raw, bundle.Parse(secretOf(t, client).Data["tls.crt"])[0].Raw)
		check(t, trustedCAs(t, client, r).Verify(old, host, time.Now()))

		// What the docs say to do after a leak.
		secret := secretOf(t, client)
		secret.Data["retire-at"] = []byte("2000-01-01T00:00:00Z")
		check(t, client.Tracker().Update(corev1.SchemeGroupVersion.WithResource("secrets"), secret, "system"))
		pass(time.Second)
		wantError(t, trustedCAs(t, client, r).Verify(old, host, time.Now()), "unknown authority")
	})
}

func TestASecretThatSomeoneElseManagesIsNeverWritten(t *testing.T) {
	for name, meta := range map[string]metav1.ObjectMeta{
		"someone else":    {},
		"cert-manager":    {Annotations: map[string]string{"cert-manager.io/certificate-name": "a", "hookmux.hookmux.github.io/secret-format": "1"}},
		"a later release": {Annotations: map[string]string{"hookmux.hookmux.github.io/secret-format": "2"}},
		"Vault v":         {OwnerReferences: []metav1.OwnerReference{{Kind: "Vault", Name: "v", Controller: new(true)}}},
	} {
		synctest.Test(t, func(t *testing.T) {
			meta.Namespace, meta.Name = "system", "guard"
			_, wrongHost := issue(t, "other")
			client := newClient(&corev1.Secret{ObjectMeta: meta, Data: wrongHost})
			r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}}
			wantError(t, r.Start(t.Context()), "belongs to "+name)
			wantEqual(t, writes(client), nil)

			_, data := issue(t, host)
			client = newClient(&corev1.Secret{ObjectMeta: meta, Data: maps.Clone(data)})
			r = &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}}
			start(t, r)
			pass(time.Minute)
			trustedCAs(t, client, r)
			wantEqual(t, secretOf(t, client).Data, data)
		})
	}
}

func TestANewCAInTheFilesIsTrustedBeforeItIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, files := newClient(), &certs.Files{Dir: t.TempDir()}
		first := writeFiles(t, files.Dir)
		r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Files: files}
		start(t, r)
		pass(time.Minute)
		check(t, r.Ready(nil))
		second := writeFiles(t, files.Dir)
		pass(3 * time.Second)
		wantEqual(t, len(trustedCAs(t, client, r)), 2)
		wantEqual(t, served(t, r).Leaf.Raw, bundle.Parse(first.Cert)[0].Raw)
		pass(5 * time.Second)
		wantEqual(t, served(t, r).Leaf.Raw, bundle.Parse(second.Cert)[0].Raw)
	})
}

func writeFiles(t *testing.T, dir string) certs.State {
	s, data := issue(t, host)
	for name, content := range data {
		check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return s
}

// certManager returns what cert-manager would put in a Secret.
func certManager(t *testing.T) map[string][]byte {
	public, key, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "cert-manager"}, DNSNames: []string{host}, NotBefore: time.Now(), NotAfter: time.Now().AddDate(1, 0, 0)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
	check(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	return map[string][]byte{"tls.crt": cert, "ca.crt": cert, "tls.key": pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})}
}

func onOwnCA(client *fake.Clientset) *cluster.Reconciler {
	r := elected(client, serving("/a"))
	r.Secret = &cluster.Secret{}
	return r
}

func onFiles(t *testing.T, client *fake.Clientset, data map[string][]byte) *cluster.Reconciler {
	r := elected(client, serving("/a"))
	r.Files = &certs.Files{Dir: t.TempDir()}
	for name, content := range data {
		check(t, os.WriteFile(filepath.Join(r.Files.Dir, name), content, 0o600))
	}
	return r
}

// staysTrusted lets time pass, and fails if a replica's certificate is not trusted at any moment.
func staysTrusted(t *testing.T, client *fake.Clientset, d time.Duration, replicas ...*cluster.Reconciler) {
	t.Helper()
	for end := time.Now().Add(d); time.Now().Before(end); pass(time.Second) {
		for _, r := range replicas {
			check(t, r.Ready(nil))
			trustedCAs(t, client, r)
		}
	}
}

func TestTheOwnCAIsRetiredWhenCertManagerTakesItsSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		leader, follower := onOwnCA(client), onOwnCA(client)
		start(t, leader)
		start(t, follower)
		pass(time.Minute)
		secret, theirs := secretOf(t, client), certManager(t)
		maps.Copy(secret.Data, theirs)
		secret.Annotations["cert-manager.io/certificate-name"] = "guard"
		check(t, client.Tracker().Update(corev1.SchemeGroupVersion.WithResource("secrets"), secret, "system"))
		staysTrusted(t, client, 70*time.Second, leader, follower)
		wantEqual(t, trustedCAs(t, client, follower).PEM(), theirs["ca.crt"])
		wantEqual(t, secretOf(t, client).Data, theirs)
	})
}

func TestAMoveToAnotherSecretNeitherStallsNorBreaksTrust(t *testing.T) {
	for name, moved := range map[string]func(*testing.T, *fake.Clientset, map[string][]byte) *cluster.Reconciler{
		"mounted": onFiles,
		"read through the API": func(t *testing.T, client *fake.Clientset, data map[string][]byte) *cluster.Reconciler {
			check(t, client.Tracker().Add(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "other"}, Data: data}))
			r := onOwnCA(client)
			r.Secret.Name = "other"
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, theirs := newClient(), certManager(t)
				first, last := onOwnCA(client), onOwnCA(client)
				stopFirst, stopLast := start(t, first), start(t, last)
				pass(time.Minute)
				writes(client)
				next := moved(t, client, theirs)
				stopNext := start(t, next)
				pass(6 * time.Second)
				staysTrusted(t, client, 90*time.Second, first, last, next)
				stopFirst()
				staysTrusted(t, client, 90*time.Second, last, next)
				wantEqual(t, writes(client), []string{"update mutating"})
				stopLast()
				staysTrusted(t, client, 10*time.Second, next)
				wantEqual(t, trustedCAs(t, client, next).PEM(), theirs["ca.crt"])
				wantEqual(t, secretOf(t, client).Data["ca.key"], nil)

				back := onOwnCA(client)
				start(t, back)
				pass(6 * time.Second)
				staysTrusted(t, client, 90*time.Second, next, back)
				stopNext()
				staysTrusted(t, client, 10*time.Second, back)
			})
		})
	}
}

func TestAReplicaWithANewCAIsNotReadyBeforeTheAPIServersKnowIt(t *testing.T) {
	const own, theirs, others = 0, 1, 2
	for _, move := range [][2]int{{own, theirs}, {theirs, own}, {theirs, others}} {
		synctest.Test(t, func(t *testing.T) {
			client := newClient()
			on := func(source int) func() *cluster.Reconciler {
				if source == own {
					return func() *cluster.Reconciler { return onOwnCA(client) }
				}
				issued := certManager(t)
				return func() *cluster.Reconciler { return onFiles(t, client, issued) }
			}
			before, after := on(move[0]), on(move[1])
			old, next := before(), []*cluster.Reconciler{after(), after()}
			start(t, old)
			pass(time.Second)
			check(t, old.Ready(nil)) // a first install has nothing to break
			pass(time.Minute)

			for _, r := range next {
				start(t, r)
				pass(time.Second)
			}
			pass(2 * time.Second)
			for _, r := range next {
				trustedCAs(t, client, r)
				wantError(t, r.Ready(nil), "do not trust")
			}
			pass(3 * time.Second)
			staysTrusted(t, client, time.Second, next...)
		})
	}
}

func TestAnExternalCAIsNotFoughtOverWithALeaderOfTheFirstRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		start(t, onOwnCA(client))()
		release := leadAsTheFirstRelease(t, client)
		writes(client)
		next := onFiles(t, client, certManager(t))
		start(t, next)
		pass(time.Minute)
		wantEqual(t, writes(client), nil)
		wantError(t, next.Ready(nil), "do not trust")
		release()
		pass(15 * time.Second) // the election, and then the API servers' time to notice
		check(t, next.Ready(nil))
	})
}

package cluster_test

import (
	"crypto/tls"
	"maps"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hookmux/hookmux/internal/bundle"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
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
		client := fake.NewSimpleClientset(want.DeepCopy())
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
		client := fake.NewSimpleClientset(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "guard"}})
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
		client := fake.NewClientset()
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
			client := fake.NewSimpleClientset(&corev1.Secret{ObjectMeta: meta, Data: wrongHost})
			r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}}
			wantError(t, r.Start(t.Context()), "belongs to "+name)
			wantEqual(t, writes(client), nil)

			_, data := issue(t, host)
			client = fake.NewSimpleClientset(&corev1.Secret{ObjectMeta: meta, Data: maps.Clone(data)})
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
		client, files := fake.NewSimpleClientset(), &certs.Files{Dir: t.TempDir()}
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

func TestAnExternalCAIsNotFoughtOverWithReplicasOnTheOwnOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, files := fake.NewClientset(), &certs.Files{Dir: t.TempDir()}
		writeFiles(t, files.Dir)
		stopOld := start(t, &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}})
		pass(time.Minute)
		writes(client)
		next := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Files: files}
		start(t, next)
		pass(time.Minute)
		wantEqual(t, writes(client), nil)
		wantError(t, next.Ready(nil), "do not trust")
		stopOld()
		pass(5 * time.Second)
		check(t, next.Ready(nil))
	})
}

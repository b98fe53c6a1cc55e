package cluster_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus"
	logrustest "github.com/sirupsen/logrus/hooks/test"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

const day = 24 * time.Hour

// inheritedSecret has no mark, a CA with an RSA key in PKCS #1, and a certificate that ends with that CA.
func inheritedSecret(t *testing.T, left time.Duration) *corev1.Secret {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	check(t, err)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "operator"}, NotBefore: time.Now().Add(-day), NotAfter: time.Now().Add(left),
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, ca, ca, key.Public(), key)
	check(t, err)
	state := certs.State{
		CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		CAKey:    pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}),
	}
	state, _, err = certs.Renew(state, certs.Options{Hosts: []string{host}, CALifetime: left}, time.Now(), false)
	check(t, err)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "guard"},
		Data:       map[string][]byte{"ca.crt": state.CABundle, "ca.key": state.CAKey, "tls.crt": state.Cert, "tls.key": state.Key},
	}
}

func TestACAThatIsTakenOverSignsUntilItsLastMonth(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secret := inheritedSecret(t, 30*day+10*time.Minute)
		client := newClient(secret.DeepCopy())
		r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{TakeOver: true}}
		start(t, r)
		pass(9 * time.Minute)
		wantEqual(t, secretOf(t, client).Data, secret.Data)
		wantEqual(t, trustedCAs(t, client, r).PEM(), secret.Data["ca.crt"])
		inherited := served(t, r)

		pass(2 * time.Minute)
		if issuer := served(t, r).Leaf.Issuer.CommonName; !strings.HasPrefix(issuer, bundle.OwnCAName) {
			t.Errorf("in the CA's last month, the certificate is from %q", issuer)
		}
		check(t, trustedCAs(t, client, r).Verify(inherited, host, time.Now()))
	})
}

func TestASecretThatIsNotTakenOverIsWarnedOfOnce(t *testing.T) {
	for warning, c := range map[string]struct {
		meta     metav1.ObjectMeta
		takeOver bool
	}{
		"set Secret.TakeOver":     {},
		"belongs to cert-manager": {metav1.ObjectMeta{Annotations: map[string]string{"cert-manager.io/certificate-name": "a"}}, true},
		"belongs to Vault v":      {metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "Vault", Name: "v", Controller: new(true)}}}, true},
	} {
		synctest.Test(t, func(t *testing.T) {
			secret, wh := inheritedSecret(t, day), serving("/a")
			secret.Annotations, secret.OwnerReferences = c.meta.Annotations, c.meta.OwnerReferences
			logger, logs := logrustest.NewNullLogger()
			wh.Logger = logger
			client := newClient(secret.DeepCopy())
			start(t, &cluster.Reconciler{Client: client, WebHook: wh, Config: config, Secret: &cluster.Secret{TakeOver: c.takeOver}})
			pass(5 * time.Minute)
			wantEqual(t, secretOf(t, client).Data, secret.Data)
			warnings := 0
			for _, entry := range logs.AllEntries() {
				if entry.Level == logrus.WarnLevel && strings.Contains(entry.Message, warning) {
					warnings++
				}
			}
			if warnings != 1 {
				t.Errorf("got %d warnings with %q, want one", warnings, warning)
			}
		})
	}
}

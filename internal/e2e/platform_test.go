package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/standalone"
)

func TestTheRulesGoWithTheirNamespace(t *testing.T) {
	d := install(t, standalone.Options{})
	d.await(d.start(guarding(d.target)))
	check(t, admin.CoreV1().Namespaces().Delete(ctx, d.options.Namespace, metav1.DeleteOptions{}))
	eventually(t, "nothing calls the webhook", func() bool { return tryConfigMap(d.target, "bad") == nil })
	left := validating(d.options.Name)
	wantEqual(t, len(left.Webhooks)+len(left.OwnerReferences), 0)
}

// One request at a time needs one connection, which the API server would keep for ever.
func TestAReplicaThatJoinsLaterGetsCalls(t *testing.T) {
	t.Parallel()
	d := install(t, standalone.Options{})
	d.await(d.start(guarding(d.target)))
	eventually(t, "the rule is enforced", enforced(d.target))
	wantNoFailure := repeat(t, d.load()[0])
	late := d.start(guarding(d.target))
	d.await(late)
	d.mu.Lock()
	d.endpoints = []*replica{late} // where the next connection happens to go
	d.mu.Unlock()
	within(t, 90*time.Second, "the late replica gets calls", func() bool {
		time.Sleep(time.Second)
		return strings.Contains(fetch(late.ops+"/metrics"), "hookmux_reviews_total")
	})
	wantNoFailure()
}

func TestServeOnlyNeedsNothingOfTheCluster(t *testing.T) {
	d := install(t, standalone.Options{ServeOnly: true, CertDir: t.TempDir(), Annotations: map[string]string{injectCA: "guard/guard"}})
	o := d.options
	for _, kind := range []string{"Role", "Lease", "Secret"} {
		wantEqual(t, strings.Contains(d.printed, kind+"\n"), false)
	}
	wantEqual(t, validating(o.Name).Annotations[injectCA], "guard/guard")
	o.RESTConfig.Wrap(func(next http.RoundTripper) http.RoundTripper {
		t.Error("Run made a client")
		return next
	})

	writeCertificate(t, o.CertDir, "another")
	wantError(t, d.refusal(guarding(d.target)), "not "+serviceHost(o.Namespace, o.Name))
	ca := writeCertificate(t, o.CertDir, serviceHost(o.Namespace, o.Name))
	patchValidating(o.Name, fmt.Sprintf(`[{"op":"add","path":"/webhooks/0/clientConfig/caBundle","value":%q}]`, base64.StdEncoding.EncodeToString(ca)))
	d.await(d.start(guarding(d.target)))
	eventually(t, "the rule is enforced", enforced(d.target))
}

func TestAMoveToAnotherSecretFailsNoRequestAndRetiresTheCA(t *testing.T) {
	t.Parallel()
	d := install(t, standalone.Options{})
	old := []*replica{d.start(guarding(d.target)), d.start(guarding(d.target))}
	d.await(old...)
	wantNoFailure := repeat(t, append(d.load(), d.freshHandshakes)...)

	d.options.CertDir = t.TempDir()
	ca := writeCertificate(t, d.options.CertDir, serviceHost(d.options.Namespace, d.options.Name))
	d.apply(standalone.Workload{CertSecret: "from-cert-manager"})
	for _, r := range old {
		d.await(d.start(guarding(d.target)))
		r.stop()
	}
	within(t, 90*time.Second, "the library's CA and its key are gone", func() bool {
		time.Sleep(time.Second)
		trusted := certificatesIn(validating(d.options.Name).Webhooks[0].ClientConfig.CABundle)
		return slices.EqualFunc(trusted, certificatesIn(ca), (*x509.Certificate).Equal) && d.secret().Data["ca.key"] == nil
	})
	wantNoFailure()
}

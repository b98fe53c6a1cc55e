package cluster_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/bundle"
)

// secondRelease returns a client with what that release stored for these routes, and
// moves the fake clock to the moment when it did.
func secondRelease(t *testing.T) (client *fake.Clientset, routes string) {
	lease := stored[coordinationv1.Lease](t, "second-release/lease")
	time.Sleep(time.Until(lease.Spec.RenewTime.Time))
	return newClient(
		lease, stored[corev1.Secret](t, "second-release/secret"),
		stored[v1.ValidatingWebhookConfiguration](t, "second-release/validating"),
		stored[v1.MutatingWebhookConfiguration](t, "second-release/mutating"),
	), "/a:secrets:c /a:secrets:c /m:secrets:c /m:secrets:c"
}

// renewLease plays a holder that is alive, until it is told to stop.
func renewLease(t *testing.T, client *fake.Clientset) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	leases := coordinationv1.SchemeGroupVersion.WithResource("leases")
	go func() {
		for loop.Sleep(ctx, time.Second) {
			if object, err := client.Tracker().Get(leases, "system", "guard"); err == nil {
				lease := object.(*coordinationv1.Lease)
				lease.Spec.RenewTime, lease.ResourceVersion = new(metav1.NowMicro()), time.Now().String()
				_ = client.Tracker().Update(leases, lease, "system") // it may have been deleted meanwhile
			}
		}
	}()
	return func() { cancel(); synctest.Wait() }
}

func TestWhatTheSecondReleaseStoredOpensWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, routes := secondRelease(t)
		secret, mutating := secretOf(t, client), live(t, client)
		r := elected(client, version(routes, nil))
		r.Secret = &cluster.Secret{}
		start(t, r)
		pass(time.Minute)

		check(t, r.Ready(nil))
		wantEqual(t, secretOf(t, client), secret)
		wantEqual(t, served(t, r).Leaf.Raw, bundle.Parse(secret.Data["tls.crt"])[0].Raw)
		wantEqual(t, trustedCAs(t, client, r).PEM(), secret.Data["ca.crt"])
		wantEqual(t, live(t, client).Webhooks, mutating.Webhooks)
		for _, name := range []string{"applied", "handlers"} {
			key := "hookmux.hookmux.github.io/" + name
			wantEqual(t, live(t, client).Annotations[key], mutating.Annotations[key])
		}
		lease, err := client.CoordinationV1().Leases("system").Get(t.Context(), "guard", metav1.GetOptions{})
		check(t, err)
		wantEqual(t, *lease.Spec.LeaseTransitions, 1) // it has been taken over
	})
}

// Only the annotation "handlers" tells that each path had two.
func TestTheSecondReleasesNumbersOfHandlersAreRead(t *testing.T) {
	for routes, want := range map[string]string{
		"/a:secrets:c /a:secrets:c /m:secrets:c /m2:secrets:c":              "/m /m2",
		"/a:secrets:c /a:secrets:c /m:secrets:c /m:secrets:c /m2:secrets:c": "/m /m",
		"/a:secrets:c /m:secrets:c /m:secrets:c /m:secrets:c":               "leaves the validating path /a",
	} {
		synctest.Test(t, func(t *testing.T) {
			var ran []string
			client, _ := secondRelease(t)
			renewLease(t, client)
			r := elected(client, version(routes, &ran))
			start(t, r)
			pass(time.Minute)
			if strings.HasPrefix(want, "/") {
				check(t, r.Ready(nil))
				wantEqual(t, createSecret(t, r.WebHook, "/m", &ran), want)
			} else {
				wantError(t, r.Ready(nil), want)
			}
		})
	}
}

// A leader whose identity named no version would not be trusted with another source's CA.
func TestTheSecondReleasesLeaseNamesAVersion(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, routes := secondRelease(t)
		renewLease(t, client)
		r := onFiles(t, client, certManager(t))
		r.WebHook = version(routes, nil)
		start(t, r)
		pass(time.Minute)
		check(t, r.Ready(nil))
		wantEqual(t, len(trustedCAs(t, client, r)), 2)
	})
}

func TestEntriesThatTheSecondReleaseParkedAndRedirectedComeBack(t *testing.T) {
	client := newClient(stored[v1.MutatingWebhookConfiguration](t, "second-release/adopted"))
	check(t, cluster.Adopt(t.Context(), client, serving("/a", "/b"), config, prune))
	wantEqual(t, names(t, client), "b a")
	for i, path := range []string{"/b", "/a"} {
		want := calling(path)
		want.Service.Port = new(int32(8443))
		wantEqual(t, live(t, client).Webhooks[i].ClientConfig, want)
	}
}

func TestWhatTheThirdReleaseStoredOpensWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lease := stored[coordinationv1.Lease](t, "third-release/lease")
		time.Sleep(time.Until(lease.Spec.RenewTime.Time))
		secret, mutating := stored[corev1.Secret](t, "third-release/secret"), stored[v1.MutatingWebhookConfiguration](t, "third-release/mutating")
		client, wh := newClient(lease, secret, mutating), behindACatchAll(t, "/a", "/named")
		wh.SetPolicy("/named", webhooks.Policy{Name: "named.example.com"})
		r := elected(client, wh)
		r.Secret = &cluster.Secret{}
		start(t, r)
		pass(time.Minute)

		check(t, r.Ready(nil))
		wantEqual(t, secretOf(t, client).Data, secret.Data)
		wantEqual(t, live(t, client).Webhooks, mutating.Webhooks)
		wantEqual(t, live(t, client).Annotations, mutating.Annotations)
	})
}

// Behind a catch-all, only the field "named" tells that the entry is the library's to remove.
func TestTheThirdReleasesNamedEntriesAreRead(t *testing.T) {
	client := newClient(stored[v1.MutatingWebhookConfiguration](t, "third-release/mutating"))
	check(t, cluster.Apply(t.Context(), client, build(t, behindACatchAll(t, "/a"))))
	wantEqual(t, names(t, client), "a")
}

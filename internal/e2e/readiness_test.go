package e2e

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/server"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// refusal returns the error that ends a replica, which must not have turned ready.
func (d *deployment) refusal(wh *webhooks.WebHook) error {
	o, ip := d.options, nextIP()
	o.Addr, o.OpsAddr, o.DrainDelay = ip+":9443", ip+":8080", -1
	limited, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- standalone.Run(limited, wh, o) }()
	for ; len(ended) == 0; time.Sleep(5 * time.Millisecond) {
		if fetch("http://"+o.OpsAddr+"/readyz") == "ok\n" {
			d.t.Error("the replica turned ready")
			cancel()
		}
	}
	return <-ended
}

func labelling(wh *webhooks.WebHook, path, namespace string) *webhooks.WebHook {
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(namespace)})
	webhooks.Mutate(wh, webhooks.On(path, configMaps, admissionv1.Create), func(_ context.Context, r *webhooks.Request[corev1.ConfigMap]) error {
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, path[1:], "true")
		return nil
	})
	return wh
}

func TestRulesThatTheAPIServerRefusesEndRun(t *testing.T) {
	d := install(t, standalone.Options{})
	misspelt := func() *webhooks.WebHook {
		wh := labelling(guarding(d.target), "/label", d.target)
		wh.SetPolicy(path, webhooks.Policy{MatchConditions: []registrationv1.MatchCondition{{Name: "typo", Expression: "objct.metadata.name != ''"}}})
		return wh
	}
	wantError(t, d.refusal(misspelt()), "undeclared reference to 'objct'")
	wantEqual(t, len(d.secret().Data), 0)

	d.await(d.start(guarding(d.target)))
	wantError(t, d.refusal(misspelt()), "undeclared reference to 'objct'")
	eventually(t, "the old rules go on", enforced(d.target))
}

func TestNoReplicaIsReadyBeforeBothConfigurationsHaveEntries(t *testing.T) {
	t.Parallel()
	d := install(t, standalone.Options{})
	var busy atomic.Bool
	busy.Store(true)
	d.options.RESTConfig.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if busy.Load() && r.Method == http.MethodPut && strings.Contains(r.URL.Path, "validating") && !r.URL.Query().Has("dryRun") {
				return nil, errors.New("the API server is busy")
			}
			return next.RoundTrip(r)
		})
	})
	replicas := []*replica{d.start(labelling(guarding(d.target), "/label", d.target)), d.start(labelling(guarding(d.target), "/label", d.target))}
	eventually(t, "the mutating entry is written", func() bool { return says(tryConfigMap(d.target, "good"), "failed calling webhook") })
	time.Sleep(5 * time.Second)
	wantEqual(t, len(d.ready()), 0)
	busy.Store(false)
	d.await(replicas...)
	wantError(t, tryConfigMap(d.target, "bad"), "a bad name")
}

func TestRunWaitsForHandlersThatRegisterLate(t *testing.T) {
	t.Parallel()
	var registered atomic.Bool
	d := install(t, standalone.Options{})
	old := d.start(guarding(d.target))
	d.await(old)
	old.stop()

	d.options.Ready = func(context.Context) error {
		return map[bool]error{false: errors.New("the cache is filling")}[registered.Load()]
	}
	wh := labelling(webhooks.NewWebHook(nil), "/label", d.target)
	r := d.start(wh)
	time.Sleep(6 * time.Second) // long enough to take the Lease
	wantEqual(t, fetch(r.ops+"/readyz"), "the handlers are not ready: the cache is filling\n")
	wantEqual(t, len(validating(d.options.Name).Webhooks), 1)
	refuse(wh, path, d.target, configMaps)
	registered.Store(true)
	d.await(r)
	eventually(t, "the late handler is enforced", enforced(d.target))
}

func TestARuleOnCRDsDoesNotKeepItsReplicaUnready(t *testing.T) {
	w := widgets{"guarded.example.com", newNamespace()}
	installWidgets(t, w.group)
	d := install(t, standalone.Options{Conversion: &conversion.Handler{}, CRDs: []string{"widgets." + w.group}})
	guardingCRDs := func() *webhooks.WebHook {
		wh := webhooks.NewWebHook(nil)
		webhooks.Validate(wh, webhooks.On(path, apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions"), admissionv1.Update),
			func(context.Context, *webhooks.Request[struct{}]) error { return nil })
		return wh
	}
	bundleOf := func() string { return w.crdField("{.spec.conversion.webhook.clientConfig.caBundle}") }
	first := d.start(guardingCRDs())
	d.await(first)
	first.stop()
	before := bundleOf()

	// The next replica needs a new CA, and nobody can admit that to the CRD.
	check(t, admin.CoreV1().Secrets(d.options.Namespace).Delete(ctx, d.options.Name, metav1.DeleteOptions{}))
	d.await(d.start(guardingCRDs()))
	eventually(t, "the CRD gets the new CA", func() bool { return bundleOf() != before })
	check(t, errOf(kubectl("", "delete", "--wait=false", "crd/widgets."+w.group)))
}

func TestWiredByHandTheLeaseOutlastsTheDrain(t *testing.T) {
	t.Parallel()
	own := newNamespace()
	t.Cleanup(func() { deleteConfigurations(own) })
	wh := guarding(newNamespace())
	reconciler := &cluster.Reconciler{
		Client: admin, WebHook: wh, Secret: &cluster.Secret{},
		Config: manifest.Config{Name: own, Service: registrationv1.ServiceReference{Namespace: own, Name: own}},
	}
	srv := &server.Server{Addr: nextIP() + ":9443", Handler: wh.ReviewsOnly(), GetCertificate: reconciler.GetCertificate, Ready: reconciler.Ready, DrainDelay: 8 * time.Second}
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return reconciler.Start(running) })
	group.Go(func() error { return srv.Start(running) })
	isHeld := func() bool {
		return *must(admin.CoordinationV1().Leases(own).Get(ctx, own, metav1.GetOptions{})).Spec.HolderIdentity != ""
	}
	eventually(t, "the replica is ready", func() bool { return reconciler.Ready(nil) == nil })

	stopped := time.Now()
	stop()
	within(t, time.Minute, "the Lease is given up", func() bool { return !isHeld() })
	if held := time.Since(stopped); held < srv.DrainDelay {
		t.Errorf("the Lease was held for only %s", held)
	}
	check(t, group.Wait())
}

func TestARemovedHandlerLeavesItsRequestsDenied(t *testing.T) {
	d, wh := install(t, standalone.Options{}), webhooks.NewWebHook(nil)
	remove := refuse(wh, path, d.target, configMaps)
	wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: only(d.target), Unmatched: webhooks.DenyUnmatched})
	d.await(d.start(wh))
	remove()
	refuse(wh, "/later", d.target, corev1.SchemeGroupVersion.WithResource("secrets"))
	eventually(t, "the rules are written again", func() bool { return len(validating(d.options.Name).Webhooks) == 2 })
	check(t, settleConfigurations())
	wantError(t, tryConfigMap(d.target, "good"), "no handler is registered for CREATE of configmaps")
}

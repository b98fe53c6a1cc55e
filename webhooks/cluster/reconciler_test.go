package cluster_test

import (
	"cmp"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func empty(c *v1.MutatingWebhookConfiguration) { c.Webhooks = nil }

func TestTheReconcilerFollowsRoutesRepairsDriftAndIsOtherwiseQuiet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), serving("/a")
		start(t, &cluster.Reconciler{Client: client, WebHook: wh, Config: config})
		for range 30 {
			remove := mutate(wh, "/b")
			pass(0)
			wantEqual(t, names(t, client), "a b")
			remove()
			pass(0)
			wantEqual(t, names(t, client), "a")
		}
		for range 30 {
			edit(t, client, empty)
			pass(0)
			wantEqual(t, names(t, client), "a")
			pass(5 * time.Second)
		}
		writes(client)
		pass(time.Hour)
		wantEqual(t, writes(client), nil)
	})
}

func TestTheReconcilerBacksOffFromAFight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		start(t, &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config})
		for range 3000 {
			if names(t, client) != "" {
				edit(t, client, empty)
			}
			pass(100 * time.Millisecond)
		}
		if n := len(writes(client)); n > 30 {
			t.Errorf("%d writes in five minutes", n)
		}
		pass(time.Minute)
		edit(t, client, empty)
		pass(0)
		wantEqual(t, names(t, client), "a")
	})
}

// outage makes every call but a watch fail while it is set.
func outage(client *fake.Clientset) *atomic.Bool {
	var away atomic.Bool
	client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		return away.Load(), nil, errors.New("connection refused")
	})
	return &away
}

func TestTheReconcilerWaitsOutAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		away := outage(client)
		away.Store(true)
		var errs atomic.Int32
		r := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}, OnError: func(error) { errs.Add(1) }}
		start(t, r)
		pass(time.Minute)
		wantError(t, r.Ready(nil), "connection refused")
		if n := errs.Load(); n < 10 || n > 30 {
			t.Errorf("%d attempts in a minute", n)
		}
		away.Store(false)
		pass(6 * time.Second)
		wantEqual(t, names(t, client), "a")

		away.Store(true)
		pass(time.Hour)
		check(t, r.Ready(nil))
		served(t, r)
	})
}

func TestAKindIsNotTakenForMissingWhileItsGroupDoesNotAnswer(t *testing.T) {
	for down, wantReady := range map[string]bool{"zoo": false, "metrics": true} {
		synctest.Test(t, func(t *testing.T) {
			client, wh := newClient(), serving("/a")
			wh.SetPolicy("/kind", webhooks.Policy{Type: webhooks.Mutating})
			wh.AddHandler("/kind", schema.GroupKind{Group: "zoo", Kind: "Octopus"}, admissionv1.Create,
				func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
			client.PrependReactor("get", "resource", func(clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, &discovery.ErrGroupDiscoveryFailed{Groups: map[schema.GroupVersion]error{{Group: down, Version: "v1"}: errors.New("down")}}
			})
			r := elected(client, wh)
			start(t, r)
			pass(time.Minute)
			if wantReady {
				check(t, r.Ready(nil))
			} else {
				wantError(t, r.Ready(nil), "zoo/v1: down")
			}
		})
	}
}

func TestMistakesEndStartAtOnce(t *testing.T) {
	client := newClient()
	for mend, r := range map[string]*cluster.Reconciler{
		"set Client and WebHook":     {},
		"keep one":                   {Config: config, Secret: &cluster.Secret{}, Files: &certs.Files{}},
		"set its Namespace and Name": {Config: manifest.Config{Name: "a", URL: "https://localhost"}, Secret: &cluster.Secret{}},
		"use lower-case letters":     {Config: config, WebHook: serving("/A")},
		"tls.crt":                    {Config: config, Files: &certs.Files{Dir: t.TempDir()}},
		"CRDs has no Client":         {Config: config, CRDs: &cluster.CRDs{}},
	} {
		if r.Config.Name != "" {
			r.Client, r.WebHook = client, cmp.Or(r.WebHook, serving("/a"))
		}
		wantError(t, r.Start(t.Context()), mend)
	}
	wantEqual(t, writes(client), nil)
}

func TestAVersionWithTheFirstRoutesTurnsReadyBehindALeaderWithNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		start(t, &cluster.Reconciler{Client: client, WebHook: serving(), Config: config, Secret: &cluster.Secret{}})
		next := &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}}
		start(t, next)
		pass(9 * time.Second)
		wantError(t, next.Ready(nil), "no entries")
		pass(3 * time.Second) // to see that the leader lives, and leaves the configurations empty
		check(t, next.Ready(nil))
	})
}

func laptop(client *fake.Clientset, wh *webhooks.WebHook, host string) *cluster.Reconciler {
	return &cluster.Reconciler{
		Client: client, WebHook: wh, Config: manifest.Config{Name: "guard", URL: "https://" + host},
		Secret: &cluster.Secret{Namespace: "system", Name: "guard"}, RestoreOnExit: true,
	}
}

func TestDevelopmentRunsWaitTheirTurnAndLeaveNoTrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		stopInstalled := start(t, &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}})
		pass(time.Minute)
		entries, annotations, secret := live(t, client).Webhooks, live(t, client).Annotations, secretOf(t, client).Data
		writes(client)
		first := laptop(client, serving("/b"), "first")
		stopFirst := start(t, first)
		pass(time.Minute)
		wantEqual(t, writes(client), nil)
		wantError(t, first.Ready(nil), "waiting for the Lease")

		stopInstalled()
		pass(10 * time.Second)
		check(t, first.Ready(nil))
		stopSecond := start(t, laptop(client, serving("/c"), "second"))
		stopFirst()
		pass(10 * time.Second)
		wantEqual(t, *live(t, client).Webhooks[0].ClientConfig.URL, "https://second/c")
		stopSecond()
		wantEqual(t, live(t, client).Webhooks, entries)
		wantEqual(t, live(t, client).Annotations, annotations)
		wantEqual(t, secretOf(t, client).Data, secret)
	})
}

func TestADevelopmentRunDoesNotUndoAnUpgrade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(chart("a b"))
		r := laptop(client, serving("/a", "/c"), "laptop")
		r.Adopt = &prune
		stop := start(t, r)
		pass(10 * time.Second)
		wantEqual(t, names(t, client), "a")
		upgraded := chart("a b c")
		upgraded.Labels["helm.sh/chart"], upgraded.Webhooks[0].TimeoutSeconds = "guard-2", new(int32(3))
		edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
			c.Labels, c.Webhooks = upgraded.Labels, upgraded.DeepCopy().Webhooks
		})
		pass(time.Second)
		stop()
		wantEqual(t, live(t, client).Webhooks, upgraded.Webhooks)
		wantEqual(t, live(t, client).Labels, upgraded.Labels)
		wantEqual(t, len(live(t, client).Annotations), 0)
	})
}

func TestADevelopmentRunRestoresAChartThatCameAfterItStarted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		r := laptop(client, serving("/a"), "laptop")
		r.Adopt = &cluster.AdoptOptions{}
		stop := start(t, r)
		pass(time.Minute)
		check(t, client.Tracker().Add(chart("a")))
		pass(time.Minute)
		wantEqual(t, *live(t, client).Webhooks[0].ClientConfig.URL, "https://laptop/a")
		stop()
		wantEqual(t, live(t, client).Webhooks, chart("a").Webhooks)
	})
}

func TestADevelopmentRunGoesOnAfterAnOutageAndStillRestores(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(chart("a")), serving("/b")
		away := outage(client)
		stop := start(t, laptop(client, wh, "laptop"))
		pass(20 * time.Second)
		away.Store(true)
		pass(time.Minute)
		away.Store(false)
		mutate(wh, "/c")
		pass(time.Minute)
		wantEqual(t, names(t, client), "b c")
		stop()
		wantEqual(t, live(t, client).Webhooks, chart("a").Webhooks)
	})
}

func TestADevelopmentRunThatLostTheLeaseUndoesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, remote := newClient(), newClient()
		remote.ReactionChain, remote.WatchReactionChain = client.ReactionChain, client.WatchReactionChain
		away := outage(remote)
		stop := start(t, laptop(remote, serving("/b"), "laptop"))
		pass(20 * time.Second)
		wantEqual(t, names(t, client), "b")
		away.Store(true)
		start(t, &cluster.Reconciler{Client: client, WebHook: serving("/a"), Config: config, Secret: &cluster.Secret{}})
		pass(time.Minute)
		away.Store(false)
		pass(20 * time.Second)
		writes(remote)
		stop()
		wantEqual(t, writes(remote), nil)
		wantEqual(t, names(t, client), "a")
	})
}

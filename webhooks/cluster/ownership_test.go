package cluster_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func TestEntriesOfAnotherServiceAreTakenOnlyOnceItIsGone(t *testing.T) {
	second := config
	second.Service.Namespace = "second"
	set, err := manifest.Build(version("/b:secrets:u /b:secrets:x", nil), manifest.Config{Name: "guard", URL: "https://laptop"})
	check(t, err)
	own, err := manifest.Build(serving("/b"), second)
	check(t, err)
	own.Validating.Webhooks = set.Validating.DeepCopy().Webhooks // so that a first write could come before the refusal

	client := newClient(chart("a"), &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "guard"}})
	const taken = `the entry "a.example.com" calls the Service system/guard of another install`
	wantError(t, cluster.Apply(t.Context(), client, own), taken)
	wantError(t, cluster.Adopt(t.Context(), client, serving("/a"), second, prune), taken)
	for _, wh := range []*webhooks.WebHook{serving("/a"), serving()} {
		wantError(t, (&cluster.Reconciler{Client: client, WebHook: wh, Config: second, Secret: &cluster.Secret{}}).Start(t.Context()), taken)
	}
	wantEqual(t, writes(client), nil)

	check(t, cluster.Apply(t.Context(), client, set)) // a laptop
	client = newClient(chart("a"))
	check(t, cluster.Apply(t.Context(), client, own))
	wantEqual(t, names(t, client), "b")

	client = newClient(chart("a"))
	client.PrependReactor("get", "services", func(a clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(a.GetResource().GroupResource(), "guard", errors.New("no"))
	})
	wantError(t, cluster.Apply(t.Context(), client, own), `needs the RBAC verb "get" on services`)
}

// sharing returns a webhook with /b, on a mux that has /a.
func sharing() *webhooks.WebHook {
	mux := http.NewServeMux()
	mux.HandleFunc("/a", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) })
	wh := webhooks.NewWebHook(mux)
	wh.Logger = serving().Logger
	mutate(wh, "/b")
	return wh
}

func TestEntriesThatTheMuxStillServesAreKept(t *testing.T) {
	client := newClient(chart("a b gone"))
	var reported []cluster.Mismatch
	options := cluster.AdoptOptions{Prune: true, Report: func(m cluster.Mismatch) { reported = append(reported, m) }}
	check(t, cluster.Adopt(t.Context(), client, sharing(), config, options))
	wantEqual(t, names(t, client), "a b")
	wantEqual(t, reported, []cluster.Mismatch{{Problem: cluster.NoHandler, Path: "/gone", Entry: "gone.example.com"}})

	for installed, want := range map[string]string{"a b gone": "a b", "gone b a": "b a"} {
		client = newClient(chart(installed))
		for range 2 {
			check(t, cluster.Apply(t.Context(), client, build(t, sharing())))
		}
		wantEqual(t, names(t, client), want)
		wantEqual(t, writes(client), []string{"update mutating"})
	}

	for ownPathsOnly, want := range map[bool]string{false: "a b", true: "b"} {
		synctest.Test(t, func(t *testing.T) {
			client, wh := newClient(chart("a b gone")), sharing()
			r := elected(client, wh)
			r.Config.OwnPathsOnly = ownPathsOnly
			start(t, r)
			wantEqual(t, createSecret(t, wh, "/a", new([]string)), "I'm a teapot")
			pass(time.Minute)
			wantEqual(t, names(t, client), want)
		})
	}
}

func TestAPathThatDeniesWhatIsUnmatchedKeepsItsRule(t *testing.T) {
	strict := func() *webhooks.WebHook {
		wh := serving("/other")
		wh.SetPolicy("/a", webhooks.Policy{Unmatched: webhooks.DenyUnmatched})
		return wh
	}
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), strict()
		remove := mutate(wh, "/a")
		stop := start(t, elected(client, wh))
		want := live(t, client).Webhooks
		remove()
		pass(time.Minute)
		wantEqual(t, live(t, client).Webhooks, want)

		stop()
		start(t, elected(client, strict()))
		pass(time.Minute)
		wantEqual(t, live(t, client).Webhooks, want)
	})
}

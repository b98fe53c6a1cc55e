package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"testing"

	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

func build(t *testing.T, wh *webhooks.WebHook) *manifest.Set {
	t.Helper()
	set, err := manifest.Build(wh, config)
	check(t, err)
	return set
}

func TestApplyCreatesUpdatesAndEmpties(t *testing.T) {
	client := newClient()
	for _, step := range []struct {
		set  *manifest.Set
		want []string
	}{
		{build(t, serving()), nil},
		{build(t, serving("/a")), []string{"create mutating"}},
		{build(t, serving("/a")), nil},
		{&manifest.Set{}, nil},
		{build(t, serving("/a", "/b")), []string{"update mutating"}},
		{build(t, serving()), []string{"update mutating"}},
	} {
		before := step.set.Mutating.DeepCopy()
		check(t, cluster.Apply(t.Context(), client, step.set))
		wantEqual(t, writes(client), step.want)
		wantEqual(t, &step.set.Mutating, before)
	}
	wantEqual(t, names(t, client), "")
}

var platform = metav1.LabelSelectorRequirement{Key: "kubernetes.io/metadata.name", Operator: "NotIn", Values: []string{"platform"}}

// The fixture is what the first release wrote, after a platform and an injector
// had added to it.
func TestApplyRemovesItsOwnAndKeepsWhatOthersAdded(t *testing.T) {
	client := newClient(stored[v1.MutatingWebhookConfiguration](t, "applied"))
	wh := serving("/a")
	wh.SetPolicy("/a", webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system"), ObjectSelector: manifest.ExceptNamespaces("x")})
	set := build(t, wh)
	set.Mutating.Labels, set.Mutating.Annotations = map[string]string{"ours": "1"}, map[string]string{"ours": "1"}
	check(t, cluster.Apply(t.Context(), client, set))
	wantEqual(t, writes(client), nil)

	check(t, cluster.Apply(t.Context(), client, build(t, serving("/a", "/new"))))
	got := live(t, client)
	wantEqual(t, got.Labels, map[string]string{"theirs": "1"})
	wantEqual(t, got.Annotations, map[string]string{"theirs": "1", "hookmux.hookmux.github.io/applied": `{"version":1}`})
	wantEqual(t, got.Webhooks[0].NamespaceSelector.MatchExpressions, []metav1.LabelSelectorRequirement{platform})
	wantEqual(t, got.Webhooks[0].ObjectSelector.MatchExpressions, nil)
	wantEqual(t, string(got.Webhooks[0].ClientConfig.CABundle)+" "+string(got.Webhooks[1].ClientConfig.CABundle), "injected injected")
}

func TestApplyRepairsAnEditToItsOwnSelector(t *testing.T) {
	client, wh := newClient(), serving("/a")
	wh.SetPolicy("/a", webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")})
	check(t, cluster.Apply(t.Context(), client, build(t, wh)))
	edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
		c.Webhooks[0].NamespaceSelector = manifest.ExceptNamespaces("system", "mine")
		c.Webhooks[0].NamespaceSelector.MatchLabels = map[string]string{"never": "true"}
	})
	check(t, cluster.Apply(t.Context(), client, build(t, wh)))
	wantEqual(t, live(t, client).Webhooks[0].NamespaceSelector, manifest.ExceptNamespaces("system"))
}

func TestApplyReplacesASelectorFromAnEarlierManifest(t *testing.T) {
	tier := func(value string) *manifest.Set {
		wh := serving("/a")
		wh.SetPolicy("/a", webhooks.Policy{ObjectSelector: &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: "In", Values: []string{value}}},
		}})
		return build(t, wh)
	}
	client := newClient(&tier("a").Mutating)
	check(t, cluster.Apply(t.Context(), client, tier("b")))
	wantEqual(t, live(t, client).Webhooks, tier("b").Mutating.Webhooks)
}

func TestAFirstApplyKeepsNoExpressionOfAPredecessor(t *testing.T) {
	optIn := func(key string) *manifest.Set {
		wh := serving("/a")
		if key != "" {
			wh.SetPolicy("/a", webhooks.Policy{ObjectSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: "Exists"}}}})
		}
		return build(t, wh)
	}
	for _, key := range []string{"new", ""} {
		client := newClient(&optIn("old").Mutating)
		check(t, cluster.Apply(t.Context(), client, optIn(key)))
		wantEqual(t, live(t, client).Webhooks, optIn(key).Mutating.Webhooks)

		edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
			c.Webhooks[0].NamespaceSelector.MatchExpressions = []metav1.LabelSelectorRequirement{platform}
		})
		writes(client)
		check(t, cluster.Apply(t.Context(), client, optIn(key)))
		wantEqual(t, writes(client), nil)
	}
}

func TestARecordThatCannotBeReadIsLeftAlone(t *testing.T) {
	for text, cause := range map[string]string{`{"version":2,"labels":{}}`: "from a later release", `{`: "mend or remove it"} {
		c := chart("a")
		c.Annotations = map[string]string{"hookmux.hookmux.github.io/applied": text}
		client := newClient(c)
		wantError(t, cluster.Apply(t.Context(), client, build(t, serving("/a"))), cause)
		wantEqual(t, writes(client), nil)
	}
}

func TestAForbiddenCreateKeepsItsCause(t *testing.T) {
	client := newClient()
	client.PrependReactor("create", "*", func(a clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(a.GetResource().GroupResource(), "guard", errors.New("no"))
	})
	err := cluster.Apply(t.Context(), client, build(t, serving("/a")))
	wantError(t, err, `mutatingwebhookconfigurations.admissionregistration.k8s.io "guard" is missing, and the webhook may not create it`)
	wantEqual(t, apierrors.IsForbidden(err), true)
}

func ExampleApply() {
	ctx, client := context.Background(), fake.NewClientset() // in a program, kubernetes.NewForConfig

	set, err := manifest.Build(serving("/defaults"), manifest.Config{Name: "guard", Service: v1.ServiceReference{Namespace: "system", Name: "guard"}})
	if err == nil {
		err = cluster.Apply(ctx, client, set)
	}
	if err != nil {
		log.Fatal(err)
	}

	created, _ := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, "guard", metav1.GetOptions{})
	fmt.Println(created.Webhooks[0].Name)
	// Output: defaults.guard.hookmux
}

package cluster_test

import (
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

var prune = cluster.AdoptOptions{Prune: true}

func TestAdoptWithNoAddressTouchesOnlyTheBundle(t *testing.T) {
	client, want := newClient(chart("a b")), chart("a b")
	want.Webhooks[0].ClientConfig.CABundle, want.Webhooks[1].ClientConfig.CABundle = []byte("ca"), []byte("ca")
	for _, ca := range []string{"ca", "ca", ""} {
		check(t, cluster.Adopt(t.Context(), client, serving("/a"), manifest.Config{Name: "guard", CABundle: []byte(ca)}, cluster.AdoptOptions{}))
		wantEqual(t, live(t, client), want)
	}
	wantEqual(t, writes(client), []string{"update mutating"})
}

func TestAdoptPointsAtALaptopAndBack(t *testing.T) {
	installed := chart("a b")
	installed.Webhooks[1].ClientConfig.Service.Path = nil
	client, wh := newClient(installed), serving("/a", "/")
	check(t, cluster.Adopt(t.Context(), client, wh, config, prune))
	wantEqual(t, writes(client), nil)
	for _, base := range []string{"https://[::1]:9443/tunnel", "https://[::1]:9443", "https://[::1]:9443/a", "https://[::1]:9443/a"} {
		check(t, cluster.Adopt(t.Context(), client, wh, manifest.Config{Name: "guard", URL: base}, prune))
		got := live(t, client).Webhooks
		wantEqual(t, []v1.WebhookClientConfig{got[0].ClientConfig, got[1].ClientConfig}, []v1.WebhookClientConfig{{URL: new(base + "/a")}, {URL: new(base + "/")}})
	}
	check(t, cluster.Adopt(t.Context(), client, wh, config, prune))
	installed.Webhooks[1].ClientConfig.Service.Path = new("/")
	wantEqual(t, live(t, client).Webhooks, installed.Webhooks)
	wantEqual(t, len(live(t, client).Annotations), 0)
}

func TestPruneParksAndRestoresInOrder(t *testing.T) {
	client := newClient(chart("d c b a"))
	for _, step := range []struct {
		wh   *webhooks.WebHook
		want string
	}{{serving("/c", "/a"), "c a"}, {serving(), ""}, {serving("/a", "/d"), "d a"}, {serving("/a", "/b", "/c", "/d"), "d c b a"}} {
		for range 2 {
			check(t, cluster.Adopt(t.Context(), client, step.wh, config, prune))
		}
		wantEqual(t, names(t, client), step.want)
		wantEqual(t, writes(client), []string{"update mutating"})
	}
	wantEqual(t, live(t, client).Webhooks, chart("d c b a").Webhooks)
}

func TestParkingNeverUndoesAnUpgrade(t *testing.T) {
	for name, tc := range map[string]struct {
		upgrade func(*v1.MutatingWebhookConfiguration)
		want    string
	}{
		"an edit to a live entry":    {func(*v1.MutatingWebhookConfiguration) {}, "a b c"},
		"one is changed, one gone":   {func(c *v1.MutatingWebhookConfiguration) { c.Webhooks = chart("b a").Webhooks }, "b a"},
		"a new chart that lacks all": {func(c *v1.MutatingWebhookConfiguration) { c.Labels["helm.sh/chart"] = "guard-2" }, "a"},
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient(chart("a b c"))
			check(t, cluster.Adopt(t.Context(), client, serving("/a"), config, prune))
			edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
				tc.upgrade(c)
				c.Webhooks[0].TimeoutSeconds = new(int32(3))
			})
			check(t, cluster.Adopt(t.Context(), client, serving("/a"), config, prune))
			check(t, cluster.Adopt(t.Context(), client, serving("/a", "/b", "/c"), config, prune))
			wantEqual(t, names(t, client), tc.want)
			wantEqual(t, live(t, client).Webhooks[0].TimeoutSeconds, new(int32(3)))
		})
	}
}

func TestEntriesThatTheFirstReleaseParkedAndRedirectedComeBack(t *testing.T) {
	client := newClient(stored[v1.MutatingWebhookConfiguration](t, "adopted"))
	check(t, cluster.Adopt(t.Context(), client, serving("/a", "/b"), config, prune))
	wantEqual(t, live(t, client).Webhooks, chart("b a").Webhooks)
}

func TestAdoptReportsMismatches(t *testing.T) {
	wh := serving("/a", "/uncalled")
	wh.AddHandler("/c", schema.GroupKind{Kind: "Pod"}, admissionv1.Create, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
	var got []cluster.Mismatch
	options := cluster.AdoptOptions{Report: func(m cluster.Mismatch) { got = append(got, m) }}
	client := newClient(chart("a b c"), &v1.ValidatingWebhookConfiguration{
		ObjectMeta: chart("").ObjectMeta, Webhooks: []v1.ValidatingWebhook{{Name: "v", ClientConfig: calling("/a/")}},
	})
	check(t, cluster.Adopt(t.Context(), client, wh, config, options))
	wantEqual(t, got, []cluster.Mismatch{
		{Problem: cluster.WrongType, Path: "/a", Entry: "v"},
		{Problem: cluster.NoHandler, Path: "/b", Entry: "b.example.com"},
		{Problem: cluster.NoEntry, Path: "/uncalled"},
	})
}

func TestAdoptKeepsTheChartsPortUnlessGivenOne(t *testing.T) {
	installed := chart("a")
	installed.Webhooks[0].ClientConfig.Service.Port = new(int32(9876))
	client, wh, withPort := newClient(installed), serving("/a"), config
	check(t, cluster.Adopt(t.Context(), client, wh, config, prune))
	wantEqual(t, writes(client), nil)
	for _, c := range []manifest.Config{{Name: "guard", URL: "https://first"}, {Name: "guard", URL: "https://second"}, config} {
		check(t, cluster.Adopt(t.Context(), client, wh, c, prune))
	}
	wantEqual(t, live(t, client).Webhooks, installed.Webhooks)

	withPort.Service.Port = new(int32(443))
	check(t, cluster.Adopt(t.Context(), client, wh, withPort, prune))
	wantEqual(t, live(t, client).Webhooks, chart("a").Webhooks)
}

func TestAdoptTakesSeveralConfigurationsOfOneType(t *testing.T) {
	second, withCA := chart("b c"), config
	second.Name, withCA.CABundle = "second", []byte("ca")
	client := newClient(chart("a"), second)
	var reported []cluster.Mismatch
	options := cluster.AdoptOptions{MutatingNames: []string{"guard", "second"}, Report: func(m cluster.Mismatch) { reported = append(reported, m) }}
	check(t, cluster.Adopt(t.Context(), client, serving("/a", "/b"), withCA, options))
	wantEqual(t, writes(client), []string{"update mutating", "update mutating"})
	wantEqual(t, reported, []cluster.Mismatch{{Problem: cluster.NoHandler, Path: "/c", Entry: "c.example.com"}})

	options.ValidatingNames = []string{"misspelt"}
	wantError(t, cluster.Adopt(t.Context(), client, serving("/a", "/b"), withCA, options), `"misspelt" not found`)
}

func TestAMissingConfigurationIsAnErrorOnlyWithRoutesOfItsType(t *testing.T) {
	check(t, cluster.Adopt(t.Context(), newClient(), serving(), config, prune))
	wantError(t, cluster.Adopt(t.Context(), newClient(), serving("/a"), config, prune), "has Mutating routes")

	raw := serving()
	raw.AddHandler("/a", schema.GroupKind{Kind: "Pod"}, admissionv1.Create, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
	wantError(t, cluster.Adopt(t.Context(), newClient(), raw, config, prune), `there is no configuration "guard"`)
	check(t, cluster.Adopt(t.Context(), newClient(chart("a")), raw, config, prune))
}

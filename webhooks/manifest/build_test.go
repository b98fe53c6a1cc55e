package manifest_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

const create, update = admissionv1.Create, admissionv1.Update

func allow(context.Context, *webhooks.Request[struct{}]) error { return nil }

func allowRaw(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil }

// on takes "group version resource", with "-" for the core group.
func on(path, resource string, ops ...admissionv1.Operation) webhooks.Route {
	f := strings.Fields(resource)
	return webhooks.On(path, schema.GroupVersionResource{Group: strings.Trim(f[0], "-"), Version: f[1], Resource: f[2]}, ops...)
}

func inCluster() manifest.Config {
	return manifest.Config{Name: "guard", Service: v1.ServiceReference{Namespace: "system", Name: "guard"}}
}

func build(t *testing.T, wh *webhooks.WebHook, c manifest.Config) *manifest.Set {
	t.Helper()
	set, err := manifest.Build(wh, c)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func rulesOf(set *manifest.Set) (rules []string) {
	for _, r := range set.Validating.Webhooks[0].Rules {
		rules = append(rules, fmt.Sprint(r.Operations, r.APIGroups, r.APIVersions, r.Resources))
	}
	return rules
}

func TestRulesAreDerivedFromTheRoutesInAnyOrder(t *testing.T) {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{{Group: "zoo", Version: "v1"}})
	for kind, plural := range map[string]string{"Octopus": "octopi", "Goose": "geese"} {
		gv := schema.GroupVersion{Group: "zoo", Version: "v1"}
		mapper.AddSpecific(gv.WithKind(kind), gv.WithResource(plural), gv.WithResource(kind), meta.RESTScopeNamespace)
	}
	steps := []func(*webhooks.WebHook){
		func(wh *webhooks.WebHook) {
			webhooks.Validate(wh, on("/v", "apps v1 deployments/scale", update), allow)
		},
		func(wh *webhooks.WebHook) {
			webhooks.Validate(wh, on("/v", "apps v1 deployments", update, create), allow)
		},
		func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("/v", "apps v1 deployments", create), allow) },
		func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("/v", "zoo v2 geese", create), allow) },
		func(wh *webhooks.WebHook) {
			wh.AddHandler("/v", schema.GroupKind{Group: "zoo", Kind: "Goose"}, webhooks.Any, allowRaw)
		},
		func(wh *webhooks.WebHook) {
			wh.AddHandler("/v", schema.GroupKind{Group: "zoo", Kind: "Octopus"}, create, allowRaw)
		},
		func(wh *webhooks.WebHook) {
			wh.AddHandler("/v", schema.GroupKind{Group: "farm", Kind: webhooks.Any}, create, allowRaw)
		},
		func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("/gone", "- v1 services", create), allow)() },
		func(wh *webhooks.WebHook) { wh.SetPolicy("/not-yet", webhooks.Policy{}) },
	}
	config := inCluster()
	config.Mapper, config.LateHandlers = mapper, true
	config.Service, config.URL = v1.ServiceReference{}, "https://localhost"
	for range 2 {
		wh := webhooks.NewWebHook(nil)
		for _, step := range steps {
			step(wh)
		}
		set := build(t, wh, config)
		wantEqual(t, len(set.Validating.Webhooks), 1)
		wantEqual(t, rulesOf(set), []string{
			"[CREATE UPDATE] [apps] [v1] [deployments]", "[UPDATE] [apps] [v1] [deployments/scale]",
			"[CREATE] [farm] [*] [*]", "[*] [zoo] [v2] [geese]", "[CREATE] [zoo] [*] [octopi]",
		})
		slices.Reverse(steps)
	}
}

func rule(ops, groups, versions, resources string) []v1.RuleWithOperations {
	r := v1.RuleWithOperations{Rule: v1.Rule{APIGroups: strings.Split(groups, ","), APIVersions: strings.Split(versions, ","), Resources: strings.Fields(resources)}}
	for op := range strings.FieldsSeq(ops) {
		r.Operations = append(r.Operations, v1.OperationType(op))
	}
	return []v1.RuleWithOperations{r}
}

func TestExplicitRulesLoseWhatAWildcardCovers(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	wh.SetPolicy("/v", webhooks.Policy{Type: webhooks.Validating, Unmatched: webhooks.DenyUnmatched,
		Rules: rule("* CREATE", "a,a", "v1,*", "* jobs x/* x/y */scale z/scale z/status")})
	wantEqual(t, rulesOf(build(t, wh, inCluster())), []string{"[*] [a] [*] [* x/* */scale z/status]"})
}

func TestEveryPathGetsAValidDistinctName(t *testing.T) {
	wh, long := webhooks.NewWebHook(nil), "/"+strings.Repeat("a", 300)
	paths := []string{"/", "/a/b", "/a.b", "/a-b", "/A/b", "/a_b", "/é", "/-", long, long + "b"}
	for _, path := range paths {
		webhooks.Validate(wh, on(path, "a v1 b", create), allow)
	}
	var names []string
	for _, w := range build(t, wh, manifest.Config{Name: strings.Repeat("n", 119) + "." + strings.Repeat("n", 130), URL: "https://[::1]:9443/base/"}).Validating.Webhooks {
		if problems := validation.IsFullyQualifiedName(nil, w.Name); len(problems) > 0 || !strings.HasPrefix(*w.ClientConfig.URL, "https://[::1]:9443/base/") {
			t.Errorf("%s at %s: %v", w.Name, *w.ClientConfig.URL, problems)
		}
		names = append(names, w.Name)
	}
	if !slices.IsSorted(names) || len(slices.Compact(names)) != len(paths) {
		t.Errorf("got %q", names)
	}
}

func TestASetSharesNoMemory(t *testing.T) {
	wh, config := webhooks.NewWebHook(nil), inCluster()
	config.Labels, config.CABundle, config.Service.Port = map[string]string{"a": "b"}, []byte("ca"), new(int32(8443))
	for _, path := range []string{"/a", "/b"} {
		webhooks.Validate(wh, on(path, "a v1 b", create), allow)
		wh.SetPolicy(path, webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("x"), Rules: rule("CREATE", "a", "v1", "b")})
	}
	set := build(t, wh, config)
	want := set.Validating.DeepCopy()
	w := set.Validating.Webhooks[0]
	set.Validating.Labels["a"], w.ClientConfig.CABundle[0], *w.ClientConfig.Service.Port, *w.FailurePolicy = "x", 'x', 1, "x"
	w.NamespaceSelector.MatchExpressions[0].Values[0], w.Rules[0].Resources[0], w.AdmissionReviewVersions[0] = "y", "y", "y"
	wantEqual(t, set.Validating.Webhooks[1], want.Webhooks[1])
	wantEqual(t, set.Mutating.Labels, want.Labels)
	wantEqual(t, &build(t, wh, config).Validating, want)

	service, err := config.NewService(map[string]string{"app": "guard"}, 9443)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, service.Spec.Ports[0].Port, *want.Webhooks[0].ClientConfig.Service.Port)
}

func TestErrorsNameThePathAndTheMend(t *testing.T) {
	withPolicy := func(p webhooks.Policy) func(*webhooks.WebHook) {
		return func(wh *webhooks.WebHook) { wh.SetPolicy("/v", p) }
	}
	condition := v1.MatchCondition{Name: "a", Expression: "true"}
	for mend, change := range map[string]func(*webhooks.WebHook){
		`add wh.SetPolicy("/v2"`: func(wh *webhooks.WebHook) { wh.AddHandler("/v2", schema.GroupKind{Kind: "Pod"}, create, allowRaw) },
		"set Config.Mapper":      func(wh *webhooks.WebHook) { wh.AddHandler("/v", schema.GroupKind{Kind: "Pod"}, create, allowRaw) },
		"in any group": func(wh *webhooks.WebHook) {
			wh.AddHandler("/v", schema.GroupKind{Group: "*", Kind: "Pod"}, create, allowRaw)
		},
		"use lower-case letters": func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("/v_A", "a v1 b", create), allow) },
		"stop converting":        func(wh *webhooks.WebHook) { webhooks.Validate(wh, on("/v", "a * *", update), allow) },
		"set another Policy.Name": func(wh *webhooks.WebHook) {
			webhooks.Validate(wh, on("/w", "a v1 b", create), allow)
			wh.SetPolicy("/v", webhooks.Policy{Name: "w.guard.hookmux"})
		},
		"three or more parts":      withPolicy(webhooks.Policy{Name: "example.com"}),
		"Timeout is 10ns":          withPolicy(webhooks.Policy{Timeout: 10}),
		"Timeout is 31s":           withPolicy(webhooks.Policy{Timeout: 31 * time.Second}),
		`["Fail" "Ignore"]`:        withPolicy(webhooks.Policy{FailurePolicy: "fail"}),
		`["None" "NoneOnDryRun"]`:  withPolicy(webhooks.Policy{SideEffects: v1.SideEffectClassSome}),
		"only for mutating":        withPolicy(webhooks.Policy{ReinvocationPolicy: v1.IfNeededReinvocationPolicy}),
		"ObjectSelector.match":     withPolicy(webhooks.Policy{ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}}}),
		"rename one":               withPolicy(webhooks.Policy{MatchConditions: []v1.MatchCondition{condition, condition}}),
		"has no expression":        withPolicy(webhooks.Policy{MatchConditions: []v1.MatchCondition{{Name: "a", Expression: " "}}}),
		"a list is empty":          withPolicy(webhooks.Policy{Rules: rule("", "a", "v1", "b")}),
		"the lower-case plural":    withPolicy(webhooks.Policy{Rules: rule("CREATE", "a", "v1", "Pods")}),
		`the operation "PATCH" is`: withPolicy(webhooks.Policy{Rules: rule("PATCH", "a", "v1", "b")}),
	} {
		wh := webhooks.NewWebHook(nil)
		webhooks.Validate(wh, on("/v", "a v1 b", create), allow)
		change(wh)
		if _, err := manifest.Build(wh, inCluster()); err == nil || !strings.Contains(err.Error(), mend) || !strings.Contains(err.Error(), `path "/v`) {
			t.Errorf("got %v, want the path and %q", err, mend)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	service := inCluster().Service
	for _, tc := range []struct {
		config manifest.Config
		want   string
	}{
		{manifest.Config{Service: service}, `name ""`},
		{manifest.Config{Name: "a", MutatingName: "a.static.k8s.io", Service: service}, "reserves"},
		{manifest.Config{Name: "a"}, "set Service or URL"},
		{manifest.Config{Name: "a", Service: service, URL: "https://a"}, "keep one"},
		{manifest.Config{Name: "a", Service: v1.ServiceReference{Name: "a"}}, "Service.Namespace"},
		{manifest.Config{Name: "a", Service: v1.ServiceReference{Name: "a", Namespace: "a", Port: new(int32(0))}}, "Service.Port"},
		{manifest.Config{Name: "a", Service: v1.ServiceReference{Name: "a", Namespace: "a", Path: new("/a")}}, "leave it nil"},
		{manifest.Config{Name: "a", URL: "http://a"}, "must be https"},
		{manifest.Config{Name: "a", URL: "https://a?"}, "must be https"},
		{manifest.Config{Name: "a", URL: "https://::1:9443"}, "must be https"},
		{manifest.Config{Name: "a", URL: "https://a", Labels: map[string]string{"a": "b c"}}, "Labels"},
		{manifest.Config{Name: "a", URL: "https://a", Annotations: map[string]string{"a b": ""}}, "Annotations"},
		{manifest.Config{Name: "a", URL: "https://a", CABundle: []byte("-----BEGIN EC PRIVATE KEY-----")}, "private key"},
	} {
		if _, err := manifest.Build(webhooks.NewWebHook(nil), tc.config); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestAWebhookThatCouldNeverRestartIsRefused(t *testing.T) {
	labelled, own := &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}, map[string]string{"app": "guard"}
	unless := func(key string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpDoesNotExist}}}
	}
	config := inCluster()
	config.Labels = own
	for _, tc := range []struct {
		route   webhooks.Route
		policy  webhooks.Policy
		refused bool
	}{
		{on("/v", "- v1 pods", create), webhooks.Policy{}, true},
		{on("/v", "- v1 pods/binding", create), webhooks.Policy{}, true},
		{on("/v", "- v1 secrets", update), webhooks.Policy{ObjectSelector: &metav1.LabelSelector{}}, true},
		{on("/v", "coordination.k8s.io v1 *", webhooks.Any), webhooks.Policy{}, true},
		{on("/v", "* * */*", create), webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("kube-system")}, true},
		{on("/v", "- v1 pods", create), webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("kube-system", "system")}, false},
		{on("/v", "- v1 pods", create), webhooks.Policy{NamespaceSelector: labelled}, false},
		{on("/v", "- v1 pods", create), webhooks.Policy{ObjectSelector: labelled}, false},
		{on("/v", "- v1 pods", create), webhooks.Policy{MatchConditions: []v1.MatchCondition{{Name: "a", Expression: "true"}}}, false},
		{on("/v", "- v1 pods", create), webhooks.Policy{FailurePolicy: v1.Ignore}, false},
		{on("/v", "- v1 pods", admissionv1.Delete), webhooks.Policy{}, false},
		{on("/v", "- v1 pods/exec", webhooks.Any), webhooks.Policy{}, false},
		{on("/v", "batch v1 *", create), webhooks.Policy{}, false},
		{on("/v", "- v1 services", create), webhooks.Policy{}, true},
		{on("/v", "- v1 serviceaccounts/token", create), webhooks.Policy{}, true},
		{on("/v", "apps v1 deployments", update), webhooks.Policy{}, true},
		{on("/v", "apps v1 deployments/scale", update), webhooks.Policy{}, true},
		{on("/v", "apps v1 replicasets", create), webhooks.Policy{}, true},
		{on("/v", "discovery.k8s.io v1 endpointslices", update), webhooks.Policy{}, true},
		{on("/v", "- v1 pods", create), webhooks.Policy{ObjectSelector: unless("skip")}, true},
		{on("/v", "- v1 pods", create), webhooks.Policy{ObjectSelector: &metav1.LabelSelector{MatchLabels: own}}, true},
		{on("/v", "- v1 pods", create), webhooks.Policy{ObjectSelector: unless("app")}, false},
		{on("/v", "- v1 secrets", create), webhooks.Policy{ObjectSelector: unless("app")}, true}, // a replaced Secret has no labels
	} {
		wh := webhooks.NewWebHook(nil)
		webhooks.Validate(wh, tc.route, allow)
		wh.SetPolicy("/v", tc.policy)
		_, err := manifest.Build(wh, config)
		if (err != nil) != tc.refused || err != nil && !strings.Contains(err.Error(), `manifest.ExceptNamespaces("system", "kube-system"`) {
			t.Errorf("%v with %+v: got %v", tc.route, tc.policy, err)
		}
		build(t, wh, manifest.Config{Name: "guard", URL: "https://localhost"})
	}
}

func TestUsersTextStaysTextInYAML(t *testing.T) {
	wh, config := webhooks.NewWebHook(nil), inCluster()
	config.Labels = map[string]string{"on": "no", "n": "1e3", "o": "010"}
	config.Annotations = map[string]string{"example.com/note": "a: b\n# c"}
	webhooks.Mutate(wh, on("/m", "a v1 b", create), allow)
	wh.SetPolicy("/m", webhooks.Policy{MatchConditions: []v1.MatchCondition{{Name: "null", Expression: "a: '\"#'\n---\nkind: X"}}})
	set := build(t, wh, config)
	var text bytes.Buffer
	var got v1.MutatingWebhookConfiguration
	if err := manifest.WriteYAML(&text, set.Objects()...); err != nil || strings.Contains(text.String(), "\n---") {
		t.Fatalf("%v:\n%s", err, &text)
	}
	if err := yaml.UnmarshalStrict(text.Bytes(), &got); err != nil {
		t.Fatal(err)
	}
	set.Mutating.Webhooks[0].NamespaceSelector, set.Mutating.Webhooks[0].ObjectSelector = nil, nil // empty ones are not written
	wantEqual(t, got, set.Mutating)
	wantEqual(t, got.Annotations, config.Annotations)
	if err := manifest.WriteYAML(&text, &v1.MutatingWebhookConfiguration{}); err == nil {
		t.Error("wrote an object with no kind")
	}
}

func BenchmarkBuild1000Routes(b *testing.B) {
	for _, paths := range []int{1, 1000} {
		b.Run(fmt.Sprint(paths, " paths"), func(b *testing.B) {
			wh := webhooks.NewWebHook(nil)
			for i := range 1000 {
				webhooks.Validate(wh, on(fmt.Sprint("/v", i%paths), fmt.Sprint("example.com v1 r", i), create, update), allow)
			}
			for b.Loop() {
				if _, err := manifest.Build(wh, inCluster()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

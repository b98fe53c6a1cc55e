package e2e

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomSelector(random *rand.Rand) *metav1.LabelSelector {
	if random.IntN(3) > 0 {
		return nil
	}
	operator := oneOf(random, metav1.LabelSelectorOpExists, metav1.LabelSelectorOpDoesNotExist)
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: oneOf(random, "a", "b", "c"), Operator: operator}}}
}

func randomLabels(random *rand.Rand) map[string]string {
	return map[string]string{oneOf(random, "a", "x"): "1", oneOf(random, "b", "y"): "1"}
}

// A randomHook is a webhook that only its own user's requests reach.
type randomHook struct {
	*webhooks.WebHook
	user string

	mu    sync.Mutex
	calls []string
}

func newRandomHook(random *rand.Rand, user string) *randomHook {
	h := &randomHook{WebHook: webhooks.NewWebHook(nil), user: user}
	for i := range 3 + random.IntN(4) {
		path, mutates := fmt.Sprintf("/%s/%d", user, i), random.IntN(3) > 0
		policy := webhooks.Policy{
			NamespaceSelector: randomSelector(random), ObjectSelector: randomSelector(random),
			FailurePolicy:   oneOf(random, registrationv1.Fail, registrationv1.Ignore),
			MatchConditions: []registrationv1.MatchCondition{{Name: "mine", Expression: fmt.Sprintf("request.userInfo.username == %q", user)}},
		}
		for n := range oneOf(random, 0, 0, 0, 1, 2) {
			policy.MatchConditions = append(policy.MatchConditions, registrationv1.MatchCondition{Name: fmt.Sprint("c", n), Expression: oneOf(random,
				`"a" in object.metadata.labels`, `!("c" in object.metadata.labels)`, `object.metadata.labels["b"] == "1"`, // which may be an error
				`request.operation == "CREATE"`, `oldObject == null || "a" in oldObject.metadata.labels`, `request.dryRun`)})
		}
		operations := []admissionv1.Operation{admissionv1.Create, admissionv1.Update}[:oneOf(random, 1, 2, 2)]
		act, key := oneOf(random, "deny", "fail", "warn", "set", "set", "set", "set", "drop", "count", "break"), oneOf(random, "a", "b", "c")
		handler := func(_ context.Context, r *webhooks.Request[map[string]any]) error {
			h.mu.Lock()
			defer h.mu.Unlock()
			labels := (*cmp.Or(r.New, r.Old))["metadata"].(map[string]any)["labels"].(map[string]any)
			h.calls = append(h.calls, fmt.Sprint(path, labels))
			switch _, has := labels[key]; {
			case act == "deny" && has:
				return errors.New("no")
			case act == "fail" && has:
				return webhooks.Failure(errors.New("down"))
			case act == "break" && has && mutates:
				(*r.New)["immutable"] = "yes"
			case act == "warn":
				r.Warnf("%s saw %d", path, len(labels))
			case act == "set":
				labels[key] = "1"
			case act == "drop":
				delete(labels, key)
			case act == "count":
				labels["count"] = fmt.Sprint(len(labels))
			}
			return nil
		}
		if mutates {
			policy.ReinvocationPolicy = oneOf(random, registrationv1.NeverReinvocationPolicy, registrationv1.IfNeededReinvocationPolicy)
			webhooks.Mutate(h.WebHook, webhooks.On(path, configMaps, operations...), handler)
		} else {
			webhooks.Validate(h.WebHook, webhooks.On(path, configMaps, append(operations, admissionv1.Delete)...), handler)
		}
		h.SetPolicy(path, policy)
	}
	return h
}

// A verdict is all that the two clusters must agree on.
type verdict struct {
	Code            int32
	Labels          map[string]string
	Warnings, Calls []string
}

func (h *randomHook) verdictOf(code int32, labels map[string]string, warnings []string) verdict {
	h.mu.Lock()
	defer h.mu.Unlock()
	v := verdict{Code: code, Labels: labels, Warnings: slices.Sorted(slices.Values(warnings)), Calls: slices.Sorted(slices.Values(h.calls))}
	if h.calls = nil; code != 0 {
		v.Labels = nil
	}
	return v
}

func (h *randomHook) served(request simulate.Request) verdict {
	var got warnings
	config := rest.CopyConfig(env.Config)
	config.WarningHandler, config.WarningHandlerWithContext = &got, nil
	config.Impersonate = rest.ImpersonationConfig{UserName: h.user, Groups: request.User.Groups}
	api, dry := kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(request.Namespace), []string{metav1.DryRunAll}
	result, err := &corev1.ConfigMap{}, error(nil)
	switch object, _ := request.Object.(*corev1.ConfigMap); {
	case request.OldObject == nil:
		result, err = api.Create(ctx, object, dryRun)
	case object != nil:
		result, err = api.Update(ctx, object, metav1.UpdateOptions{DryRun: dry})
	default:
		err = api.Delete(ctx, "stored", metav1.DeleteOptions{DryRun: dry})
	}
	if status := (*apierrors.StatusError)(nil); errors.As(err, &status) {
		return h.verdictOf(status.ErrStatus.Code, nil, got)
	}
	return h.verdictOf(0, must(result, err).Labels, got)
}

// register returns once the API server calls every one of hooks.
func register(t *testing.T, address string, ca []byte, hooks []*randomHook) {
	api := admin.AdmissionregistrationV1()
	for _, h := range hooks {
		set := must(manifest.Build(h.WebHook, manifest.Config{Name: h.user, URL: address, CABundle: ca}))
		must(api.MutatingWebhookConfigurations().Create(ctx, &set.Mutating, metav1.CreateOptions{}))
		must(api.ValidatingWebhookConfigurations().Create(ctx, &set.Validating, metav1.CreateOptions{}))
		t.Cleanup(func() {
			check(t, api.MutatingWebhookConfigurations().Delete(ctx, h.user, metav1.DeleteOptions{}))
			check(t, api.ValidatingWebhookConfigurations().Delete(ctx, h.user, metav1.DeleteOptions{}))
		})
	}
	// It loads the configurations of each type in order.
	last := webhooks.NewWebHook(nil)
	last.AddHandler(path, configMapKind, admissionv1.Create, func(r review) (review, error) { return r, errors.New("no") })
	attach(t, last, path)
	namespace := newNamespace()
	enforce(t, last, namespace, configMaps, 10, func() error { return tryConfigMap(namespace, "probe") })
}

func TestSimulateAgreesWithTheAPIServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var options simulate.Options
	stored := map[string]*corev1.ConfigMap{}
	for range 4 {
		n := must(admin.CoreV1().Namespaces().Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-", Labels: randomLabels(random)}}, metav1.CreateOptions{}))
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "stored", Labels: randomLabels(random)}}
		options.Namespaces, stored[n.Name] = append(options.Namespaces, *n), must(admin.CoreV1().ConfigMaps(n.Name).Create(ctx, object, metav1.CreateOptions{}))
	}
	seen := map[string]int{}
	for batch := range 10 {
		t.Run(fmt.Sprint(batch), func(t *testing.T) {
			mux := http.NewServeMux()
			var hooks []*randomHook
			for i := range 20 {
				hooks = append(hooks, newRandomHook(random, fmt.Sprintf("random-%d-%d", batch, i)))
				mux.Handle("/"+hooks[i].user+"/", hooks[i])
			}
			server := httptest.NewTLSServer(mux)
			t.Cleanup(server.Close)
			register(t, server.URL, caOf(server), hooks)
			for _, h := range hooks {
				cluster := must(simulate.New(h.WebHook, options))
				for _, operation := range []string{"create", "create", "update", "delete"} {
					request := simulate.Request{
						Namespace: oneOf(random, options.Namespaces...).Name, DryRun: true, User: authenticationv1.UserInfo{Username: h.user, Groups: []string{"system:masters"}},
					}
					object := stored[request.Namespace].DeepCopy()
					if object.Labels = randomLabels(random); operation == "create" {
						object.Name, object.ResourceVersion = "new", ""
					} else {
						request.OldObject = stored[request.Namespace]
					}
					if operation != "delete" {
						request.Object = object
					}
					want := h.served(request)
					wantEqual(t, h.simulated(must(cluster.Send(ctx, request)), want.Code, seen), want)
				}
			}
		})
	}
	t.Log(seen)
	for _, what := range []string{"denied", "failed", "patched", "allowed", "unmatched", "again", "ignored", "rules", "namespaceSelector", "objectSelector", "matchCondition", "earlierPath"} {
		if seen[what] < 10 {
			t.Errorf("%s came up only %d times", what, seen[what])
		}
	}
}

// simulated counts what came up in seen. realCode settles a race between validating paths.
func (h *randomHook) simulated(result *simulate.Result, realCode int32, seen map[string]int) verdict {
	var code int32
	var labels map[string]string
	var warnings []string
	if result.Object != nil {
		labels = result.Object.GetLabels()
	}
	if result.Status != nil {
		code = result.Status.Code
	}
	for _, w := range result.Warnings {
		warnings = append(warnings, w.Message)
	}
	seen[string(result.Outcome)]++
	for _, p := range result.Paths {
		if seen[string(p.SkippedBy)]++; p.Reinvoked {
			seen["again"]++
		}
		if p.Ignored {
			seen["ignored"]++
		} else if p.Outcome == webhooks.OutcomeFailed && result.Outcome == webhooks.OutcomeDenied && realCode == http.StatusInternalServerError {
			code = realCode
		}
	}
	return h.verdictOf(code, labels, warnings)
}

func TestSimulateResolvesEveryBuiltInKindAsDiscoveryDoes(t *testing.T) {
	wh := webhooks.NewWebHook(nil)
	var resource string
	anything := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}
	webhooks.Validate(wh, webhooks.On(path, anything, admissionv1.Create), func(_ context.Context, r *webhooks.Request[struct{}]) error {
		resource = r.Resource.Resource
		return nil
	})
	cluster, resolved := must(simulate.New(wh, simulate.Options{})), 0
	_, lists, err := admin.Discovery().ServerGroupsAndResources()
	check(t, err)
	for _, list := range lists {
		for _, r := range list.APIResources {
			if strings.Contains(r.Name, "/") || strings.Contains(list.GroupVersion, "example.com") {
				continue
			}
			result, err := cluster.Send(ctx, simulate.Request{Object: fmt.Sprintf(`{"apiVersion":%q,"kind":%q}`, list.GroupVersion, r.Kind)})
			check(t, err)
			if resolved++; result.Called(path) && resource != r.Name || (result.Sent.GetNamespace() != "") != r.Namespaced {
				t.Errorf("%s: got %s in the namespace %q", r.Name, resource, result.Sent.GetNamespace())
			}
		}
	}
	if resolved < 60 {
		t.Errorf("resolved only %d kinds", resolved)
	}
}

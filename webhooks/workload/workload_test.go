package workload_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/sirupsen/logrus"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

type (
	request = webhooks.Request[corev1.PodTemplateSpec]
	rule    = func(context.Context, *request) error
)

const path = "/pods"

// kinds gives the path of each kind's template.
var kinds = map[string]string{
	"v1 Pod": "", "v1 ReplicationController": "spec.template.", "batch/v1 Job": "spec.template.", "batch/v1 CronJob": "spec.jobTemplate.spec.template.",
	"apps/v1 Deployment": "spec.template.", "apps/v1 ReplicaSet": "spec.template.", "apps/v1 StatefulSet": "spec.template.", "apps/v1 DaemonSet": "spec.template.",
}

// object has members in its own metadata, and a template with one image and the given labels.
func object(kind, metadata, labels, image string) string {
	apiVersion, name, _ := strings.Cut(kind, " ")
	spec := fmt.Sprintf(`"spec":{"containers":[{"name":"a","image":%q}]}`, image)
	if kinds[kind] == "" {
		metadata += `"labels":{` + labels + `},`
	} else {
		spec = `"spec":{"template":{"metadata":{"labels":{` + labels + `}},` + spec + `}}`
	}
	if name == "CronJob" {
		spec = `"spec":{"jobTemplate":{` + spec + `}}`
	}
	return fmt.Sprintf(`{"apiVersion":%q,"kind":%q,"metadata":{%s"namespace":"shop","name":"web"},%s}`, apiVersion, name, metadata, spec)
}

func pinned(_ context.Context, r *request) error {
	if strings.Contains(r.New.Spec.Containers[0].Image, "@") {
		return nil
	}
	return field.Forbidden(field.NewPath("spec", "containers").Index(0).Child("image"), "pin it")
}

func enforcing(rules ...rule) *webhooks.WebHook {
	wh := &webhooks.WebHook{Logger: &logrus.Logger{Out: io.Discard}}
	for _, fn := range rules {
		workload.Validate(wh, path, fn)
	}
	return wh
}

func TestEveryKindIsJudgedAtItsRealPaths(t *testing.T) {
	for kind, root := range kinds {
		t.Run(kind, func(t *testing.T) {
			realPath, good, bad := root+"spec.containers[0].image", object(kind, "", "", "a@1"), object(kind, "", "", "a")
			send := func(fn rule, review webhooktest.Review) *webhooktest.Result {
				return webhooktest.Send(t, enforcing(fn), path, review)
			}
			asStatus := func(ctx context.Context, r *request) error {
				var cause *field.Error
				errors.As(pinned(ctx, r), &cause)
				return apierrors.NewInvalid(schema.GroupKind{Kind: "Pod"}, r.Name, field.ErrorList{cause})
			}
			mixed := func(ctx context.Context, r *request) error { return errors.Join(pinned(ctx, r), io.EOF) }
			send(pinned, webhooktest.Create(good)).WantAllowed()
			for _, fn := range []rule{pinned, webhooks.Named("rule", pinned), webhooks.OnlyNewViolations(pinned), asStatus} {
				for _, review := range []webhooktest.Review{webhooktest.Create(bad), webhooktest.Update(object(kind, "", "", "b"), bad)} {
					if got := send(fn, review).WantDenied("invalid: " + realPath + ": ").Denial; got.Code != 422 || got.Details.Causes[0].Field != realPath {
						t.Errorf("got %v", got)
					}
				}
			}
			send(mixed, webhooktest.Create(bad)).WantDenied(realPath)

			warning := strings.Fields(kind)[1] + " shop/web: rule: " + realPath + ": Forbidden: pin it"
			send(webhooks.WarnOnly("rule", pinned), webhooktest.Create(bad)).WantAllowed().WantWarning(warning)
			relabelled := webhooktest.Update(bad, object(kind, "", `"a":"b"`, "a"))
			send(webhooks.OnlyNewViolations(webhooks.Named("rule", asStatus)), relabelled).WantAllowed().WantWarning(warning)
			send(webhooks.OnlyNewViolations(pinned), relabelled).WantDenied("pin it")
			send(pinned, relabelled).WantDenied("pin it")

			never := func(context.Context, *request) error { return errors.New("it was called") }
			send(never, webhooktest.Update(object(kind, `"finalizers":["a"],"ownerReferences":[{"name":"a"}],`, "", "a"), bad)).WantAllowed()
			send(never, webhooktest.Delete(bad)).WantUnmatched()
		})
	}
}

func TestAPodsSubresourcesThatChangeItsSpecAreJudged(t *testing.T) {
	wh := enforcing()
	remove := workload.Validate(wh, path, pinned)
	old, updated := object("v1 Pod", "", "", "a@1"), object("v1 Pod", "", "", "a")
	for _, subresource := range []string{"ephemeralcontainers", "resize"} {
		webhooktest.Send(t, wh, path, webhooktest.Update(old, updated).Subresource(old, subresource)).WantDenied("pin it")
	}
	webhooktest.Send(t, wh, path, webhooktest.Update(old, updated).Subresource(old, "status")).WantUnmatched()

	remove()
	if routes := wh.Paths()[0].Routes; len(routes) > 0 {
		t.Errorf("after remove, got the routes %v", routes)
	}
}

func TestOnlyTheTemplateIsDecoded(t *testing.T) {
	deployment := strings.Replace(object("apps/v1 Deployment", "", `"a":"b"`, "a@1"), `"spec":{`, `"status":7,"spec":{"replicas":"many",`, 1)
	var labels map[string]string
	wh := enforcing(func(_ context.Context, r *request) error { labels = r.New.Labels; return nil })
	webhooktest.Send(t, wh, path, webhooktest.Create(deployment)).WantAllowed()
	if diff := cmp.Diff(map[string]string{"a": "b"}, labels); diff != "" {
		t.Error(diff)
	}
}

// A copy shares its strings with the original, and a second decoding would not.
func TestTenRulesDecodeOnce(t *testing.T) {
	addresses := map[uintptr]int{}
	var rules []rule
	for i := range 10 {
		rules = append(rules, webhooks.Named(fmt.Sprint("rule-", i), func(_ context.Context, r *request) error {
			image := &r.New.Spec.Containers[0].Image
			addresses[reflect.ValueOf(*image).Pointer()]++
			*image = "edited, for nobody else to see"
			return nil
		}))
	}
	// Short strings are interned.
	webhooktest.Send(t, enforcing(rules...), path, webhooktest.Create(object("apps/v1 Deployment", "", "", strings.Repeat("a", 1000)))).WantAllowed()
	if got := slices.Collect(maps.Values(addresses)); !slices.Equal(got, []int{10}) {
		t.Errorf("the rules saw these decodings: %v", got)
	}
}

func TestAnOldViolatorsControllersGetAWarning(t *testing.T) {
	const system = "system:serviceaccount:kube-system:"
	for _, tc := range []struct {
		kind, user string
		warned     bool
	}{
		{"v1 Pod", system + "replicaset-controller", true},
		{"v1 Pod", system + "replication-controller", true},
		{"v1 Pod", system + "statefulset-controller", true},
		{"v1 Pod", system + "daemon-set-controller", true},
		{"v1 Pod", system + "job-controller", true},
		{"v1 Pod", "system:kube-controller-manager", true},
		{"apps/v1 ReplicaSet", system + "deployment-controller", true},
		{"batch/v1 Job", system + "cronjob-controller", true},

		{"v1 Pod", "alice", false},
		{"v1 Pod", system + "default", false},
		{"v1 Pod", system + "deployment-controller", false},
		{"v1 Pod", "system:serviceaccount:shop:replicaset-controller", false},
		{"apps/v1 Deployment", "system:kube-controller-manager", false},
	} {
		t.Run(tc.kind+" by "+tc.user, func(t *testing.T) {
			bad := object(tc.kind, `"ownerReferences":[{"name":"a","controller":true}],`, "", "a")
			create := webhooktest.Create(bad).As(tc.user)
			ratcheting := enforcing(webhooks.OnlyNewViolations(pinned))
			if got := webhooktest.Send(t, ratcheting, path, create); tc.warned {
				got.WantAllowed().WantWarning("pin it (allowed, as it is not new)")
			} else {
				got.WantDenied("pin it")
			}
			webhooktest.Send(t, enforcing(pinned), path, create).WantDenied("pin it")
			update := webhooktest.Update(object(tc.kind, "", "", "a@1"), bad).As(tc.user)
			webhooktest.Send(t, ratcheting, path, update).WantDenied("pin it")
		})
	}
}

func TestATemplateIsJudgedWithThePodsDefaults(t *testing.T) {
	deployment := func(labels string) string {
		return strings.Replace(object("apps/v1 Deployment", "", labels, "a"), `"containers":[{`,
			`"hostNetwork":true,"containers":[{"ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"2"}},`, 1)
	}
	var got []string
	wh := enforcing(func(_ context.Context, r *request) error {
		for _, spec := range []corev1.PodSpec{r.New.Spec, r.Old.Spec} {
			c := spec.Containers[0]
			got = append(got, fmt.Sprint(c.Ports[0].HostPort, c.Resources.Requests.Cpu(), spec.EnableServiceLinks != nil))
		}
		return nil
	})
	webhooktest.Send(t, wh, path, webhooktest.Update(deployment(""), deployment(`"a":"b"`))).WantAllowed()
	if diff := cmp.Diff([]string{"80 2 true", "80 2 true"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestWhatAControllerCopiesIntoItsPodsIsJudgedInTheTemplate(t *testing.T) {
	wh := enforcing(webhooks.OnlyNewViolations(func(_ context.Context, r *request) error {
		if len(r.New.Finalizers) > 0 {
			return errors.New("a finalizer")
		}
		if volumes := r.New.Spec.Volumes; len(volumes) > 0 {
			return errors.New("the claim " + volumes[0].PersistentVolumeClaim.ClaimName)
		}
		return nil
	}))
	plain := object("apps/v1 StatefulSet", "", "", "a")
	claiming := strings.Replace(plain, `"spec":{`, `"spec":{"volumeClaimTemplates":[{"metadata":{"name":"data"}}],`, 1)
	webhooktest.Send(t, wh, path, webhooktest.Create(claiming)).WantDenied("the claim data")
	finalizing := strings.Replace(plain, `"labels":{`, `"finalizers":["a"],"labels":{`, 1)
	webhooktest.Send(t, wh, path, webhooktest.Update(plain, finalizing)).WantDenied("a finalizer")
}

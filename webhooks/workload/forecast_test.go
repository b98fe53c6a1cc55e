package workload_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

const deploymentKind = "apps/v1 Deployment"

var unpinned = webhooktest.Create(object(deploymentKind, "", `"a":"old"`, "a"))

// judged returns the Pod that a rule sees for a review.
func judged(t *testing.T, wh *webhooks.WebHook, review webhooktest.Review) (pod *corev1.PodTemplateSpec) {
	t.Helper()
	defer workload.Validate(wh, path, func(_ context.Context, r *request) error { pod = r.New; return nil })()
	webhooktest.Send(t, wh, path, review).WantAllowed()
	return pod
}

func TestEveryTemplateIsJudgedWithTheMutatorsEdits(t *testing.T) {
	wh := enforcing(pinned)
	remove := workload.Mutate(wh, "m/", pin)
	for kind, root := range kinds {
		if root != "" {
			webhooktest.Send(t, wh, path, webhooktest.Create(object(kind, `"ownerReferences":[{"name":"a","controller":true}],`, "", "a"))).WantUnchanged()
		}
	}
	webhooktest.Send(t, wh, path, webhooktest.Create(object("v1 Pod", "", "", "a"))).WantDenied("pin it")
	remove()
	webhooktest.Send(t, wh, path, unpinned).WantDenied("pin it")
}

func TestMutatorsRunOnceForEachTemplateOfAReviewAsTheControllersDryRun(t *testing.T) {
	var calls, seen []string
	see := func(_ context.Context, r *request) error {
		seen = append(seen, r.Old.Spec.Containers[0].Image+" "+r.New.Spec.Containers[0].Image)
		r.New.Spec.Containers[0].Image = "edited, for nobody else to see"
		r.Old.Spec.Containers[0].Image = "edited, for nobody else to see"
		return nil
	}
	wh := enforcing(see, see, see)
	workload.Mutate(wh, "/m", pin)
	workload.Mutate(wh, "/m", func(_ context.Context, r *request) error {
		image := r.New.Spec.Containers[0].Image
		inRaw := strings.Contains(string(r.Object.Raw), image)
		calls = append(calls, fmt.Sprintln(r.Operation, r.Kind.Kind, r.Namespace, r.UserInfo.Username, r.IsDryRun(), r.Old == nil, image, inRaw))
		r.Warnf("saw %s", image)
		r.Audit("edited", "yes")
		return nil
	})
	got := webhooktest.Send(t, wh, path, webhooktest.Update(object(deploymentKind, "", "", "old"), object(deploymentKind, "", "", "new")).As("alice"))
	const call = "CREATE Pod shop system:serviceaccount:kube-system:replicaset-controller true true "
	wantEqual(t, calls, []string{call + "new@1 true\n", call + "old@1 true\n"})
	wantEqual(t, seen, []string{"old@1 new@1", "old@1 new@1", "old@1 new@1"})
	wantEqual(t, got.Warnings, []string{"saw new@1"})
	wantEqual(t, got.Audit, nil)

	calls = nil
	same := object(deploymentKind, "", "", "old")
	webhooktest.Send(t, wh, path, webhooktest.Update(same, same)).WantAllowed()
	wantEqual(t, calls, nil)
}

func TestAMutatorsDenialIsTheTemplates(t *testing.T) {
	wh := enforcing(webhooks.WarnOnly("trial", pinned), webhooks.WarnOnly("other", pinned))
	wh.SetPolicy(path, webhooks.Policy{ReportAll: true})
	workload.Mutate(wh, "/m", webhooks.Named("mirror", func(_ context.Context, r *request) error {
		if r.New.Spec.Containers[0].Image == "unknown" {
			return field.Forbidden(field.NewPath("spec", "containers").Index(0).Child("image"), "it has no mirror")
		}
		metav1.SetMetaDataLabel(&r.New.ObjectMeta, "a", "new")
		return nil
	}))
	unknown, good := object(deploymentKind, "", "", "unknown"), object(deploymentKind, "", `"a":"new"`, "a@1")
	got := webhooktest.Send(t, wh, path, webhooktest.Create(unknown)).WantDenied("spec.template.spec.containers[0].image: mirror: Forbidden: it has no mirror")
	wantEqual(t, len(got.Denial.Details.Causes), 1)
	webhooktest.Send(t, wh, path, unpinned).WantDenied(`spec.template.metadata.labels[a]: Invalid value: "old": the template has to have "new"`)

	// What is stored never stands in the way of its repair.
	for _, stored := range []string{unknown, object(deploymentKind, "", `"a":"old"`, "a@1")} {
		wantEqual(t, webhooktest.Send(t, wh, path, webhooktest.Update(stored, good)).WantAllowed().Warnings, nil)
	}
}

func TestASelectorThatRulesOutAnAddedLabelIsDenied(t *testing.T) {
	wh := enforcing(pinned)
	workload.Mutate(wh, "/m", editing(func(pod *corev1.PodTemplateSpec) { metav1.SetMetaDataLabel(&pod.ObjectMeta, "track", "stable") }))
	selecting := func(expression string) webhooktest.Review {
		selector := `"spec":{"selector":{"matchExpressions":[` + expression + `]},`
		return webhooktest.Create(strings.Replace(object(deploymentKind, "", "", "a@1"), `"spec":{`, selector, 1))
	}
	webhooktest.Send(t, wh, path, selecting(`{"key":"track","operator":"NotIn","values":["canary"]}`)).WantAllowed()
	for _, expression := range []string{`{"key":"track","operator":"DoesNotExist"}`, `{"key":"track","operator":"NotIn","values":["stable"]}`} {
		webhooktest.Send(t, wh, path, selecting(expression)).WantDenied(`labels[track]: Invalid value: "stable": the webhook adds this label`)
	}
}

func withTimeout(wh *webhooks.WebHook) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.RawQuery = "timeout=10s"
		wh.ServeHTTP(w, r)
	})
}

func TestAWarnOnlyMutatorThatHangsKeepsNoOtherFromCounting(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wh := enforcing(pinned)
		workload.Mutate(wh, "/m", webhooks.WarnOnly("hangs", func(context.Context, *request) error { <-t.Context().Done(); return nil }))
		workload.Mutate(wh, "/m", func(ctx context.Context, r *request) error { time.Sleep(time.Second); return pin(ctx, r) })
		webhooktest.Send(t, withTimeout(wh), path, unpinned).WantAllowed().WantWarning("hangs: could not be checked")
	})
}

func TestAMutatorThatFailsSkipsNoRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, broken := range []rule{
			func(context.Context, *request) error { return webhooks.Failure(io.EOF) },
			func(context.Context, *request) error { panic("oh") },
			func(context.Context, *request) error { <-t.Context().Done(); return nil },
			func(_ context.Context, r *request) error { r.New = nil; return nil },
		} {
			wh := enforcing(func(ctx context.Context, r *request) error { return errors.Join(ctx.Err(), pinned(ctx, r)) })
			workload.Mutate(wh, "/m", pin)
			workload.Mutate(wh, "/m", broken)
			webhooktest.Send(t, withTimeout(wh), path, unpinned).WantDenied("pin it").WantWarning("judged without the edits of /m, which failed")
		}
	})
}

func TestOnlyAMutatorThatWillBeCalledCounts(t *testing.T) {
	type policy = webhooks.Policy
	labelled := func(key, value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
	}
	condition := []admissionregistrationv1.MatchCondition{{Name: "a", Expression: "true"}}
	rules := func(operation admissionregistrationv1.OperationType) []admissionregistrationv1.RuleWithOperations {
		return []admissionregistrationv1.RuleWithOperations{{
			Operations: []admissionregistrationv1.OperationType{operation},
			Rule:       admissionregistrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
		}}
	}
	team := policy{NamespaceSelector: labelled("team", "a")}
	for name, tc := range map[string]struct {
		mutating, validating policy
		counts               bool
	}{
		"no selectors":                    {policy{}, team, true},
		"empty selectors":                 {policy{NamespaceSelector: &metav1.LabelSelector{}, ObjectSelector: &metav1.LabelSelector{}}, team, true},
		"the validator's selector":        {team, team, true},
		"another selector":                {team, policy{}, false},
		"the namespace's name":            {policy{NamespaceSelector: labelled(corev1.LabelMetadataName, "shop")}, team, true},
		"all but other namespaces":        {policy{NamespaceSelector: manifest.ExceptNamespaces("kube-system")}, policy{}, true},
		"all but this namespace":          {policy{NamespaceSelector: manifest.ExceptNamespaces("shop")}, policy{}, false},
		"a selector on objects":           {policy{ObjectSelector: labelled("a", "old")}, policy{}, false},
		"a condition":                     {policy{MatchConditions: condition}, policy{}, false},
		"the validator's condition":       {policy{MatchConditions: condition}, policy{MatchConditions: condition}, true},
		"its own rules, with new Pods":    {policy{Rules: rules("*")}, policy{}, true},
		"its own rules, without new Pods": {policy{Rules: rules("UPDATE")}, policy{}, false},
		"the absence of another label": {policy{NamespaceSelector: &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "off", Operator: metav1.LabelSelectorOpDoesNotExist}},
		}}, policy{}, false},
	} {
		t.Run(name, func(t *testing.T) {
			wh := enforcing(pinned)
			workload.Mutate(wh, "/m", pin)
			webhooktest.Send(t, wh, path, unpinned).WantAllowed()
			wh.SetPolicy("/m", tc.mutating)
			wh.SetPolicy(path, tc.validating)
			wantEqual(t, webhooktest.Send(t, wh, path, unpinned).Allowed, tc.counts)
		})
	}
}

func TestPathsRunInTheAPIServersOrderAndAgainIfNeeded(t *testing.T) {
	wh := enforcing()
	workload.Mutate(wh, "/b", editing(func(pod *corev1.PodTemplateSpec) {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: "sidecar", Image: "sidecar"})
	}))
	workload.Mutate(wh, "/a", pin)
	sidecar := func() corev1.Container { return judged(t, wh, unpinned).Spec.Containers[1] }
	wantEqual(t, sidecar().Image, "sidecar")
	wantEqual(t, sidecar().ImagePullPolicy, corev1.PullAlways)

	wh.SetPolicy("/a", webhooks.Policy{ReinvocationPolicy: admissionregistrationv1.IfNeededReinvocationPolicy})
	wantEqual(t, sidecar().Image, "sidecar@1")
	wh.SetPolicy("/a", webhooks.Policy{Name: "z.example.com"})
	wantEqual(t, sidecar().Image, "sidecar@1")
}

func TestATemplateKeepsTheTiesThatItsPodsKeep(t *testing.T) {
	wh := enforcing()
	workload.Mutate(wh, "/m", editing(func(pod *corev1.PodTemplateSpec) { pod.ObjectMeta = metav1.ObjectMeta{} }))
	pod := judged(t, wh, webhooktest.Create(object("batch/v1 CronJob", "", "", "a")))
	wantEqual(t, pod.Finalizers, []string{"batch.kubernetes.io/job-tracking"})
	wantEqual(t, len(pod.OwnerReferences), 1)
}

func TestATemplateHasWhatOnlyItsPodsGet(t *testing.T) {
	meta := metav1.ObjectMeta{Namespace: "shop", Name: "web"}
	var template corev1.PodTemplateSpec
	template.Annotations = map[string]string{"container.apparmor.security.beta.kubernetes.io/a": "unconfined"}
	template.Spec.Containers = []corev1.Container{{Name: "a", Image: "a"}}
	template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/"}}}}

	daemon := judged(t, enforcing(), webhooktest.Create(&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: template}}))
	wantEqual(t, daemon.Spec.Containers[0].SecurityContext.AppArmorProfile.Type, corev1.AppArmorProfileTypeUnconfined)
	wantEqual(t, len(daemon.Spec.Tolerations), 6)
	wantEqual(t, daemon.Spec.ServiceAccountName, "default")

	claims := []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	set := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Template: template, VolumeClaimTemplates: claims}}
	claim := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data-web-0"}}
	wantEqual(t, judged(t, enforcing(), webhooktest.Create(set)).Spec.Volumes, []corev1.Volume{{Name: "data", VolumeSource: claim}})
}

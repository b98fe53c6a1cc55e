package webhooks_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// unpinned quotes no value, so only the objects can show that one has changed.
func unpinned(pod *corev1.Pod) (list field.ErrorList) {
	for i, c := range pod.Spec.Containers {
		if !strings.Contains(c.Image, "@") {
			list = append(list, field.Forbidden(field.NewPath("spec", "containers").Index(i).Child("image"), "pin it"))
		}
	}
	return list
}

func pinned(_ context.Context, r *podRequest) error { return unpinned(r.New).ToAggregate() }

func podWith(images ...string) *corev1.Pod {
	pod := newPod()
	pod.Spec.Containers = nil
	for i, image := range images {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: fmt.Sprint("c", i), Image: image})
	}
	return pod
}

func ratcheting(fn podRule) *webhooks.WebHook {
	wh := newWebHook()
	webhooks.Validate(wh, onPods, webhooks.OnlyNewViolations(fn))
	return wh
}

func TestOnlyNewOrChangedViolationsAreDenied(t *testing.T) {
	many := strings.Split(strings.Repeat("a,", 300)+"b@1", ",")
	for form, fn := range map[string]podRule{
		"an aggregate": pinned,
		"a status": func(_ context.Context, r *podRequest) error {
			if list := unpinned(r.New); list != nil {
				return apierrors.NewInvalid(podKind, r.Name, list)
			}
			return nil
		},
	} {
		for name, tc := range map[string]struct {
			old, updated []string
			denied       []string
			warned       bool
		}{
			"kept":                 {[]string{"a", "b@1"}, []string{"a", "b@2"}, nil, true},
			"mended":               {[]string{"a"}, []string{"a@1"}, nil, false},
			"one of two mended":    {[]string{"a", "b"}, []string{"a@1", "b"}, nil, true},
			"changed":              {[]string{"a"}, []string{"b"}, []string{"spec.containers[0].image"}, false},
			"new":                  {[]string{"a@1"}, []string{"a"}, []string{"spec.containers[0].image"}, false},
			"new beside an old":    {[]string{"a"}, []string{"a", "a"}, []string{"spec.containers[1].image"}, true},
			"new behind many olds": {many, append(many[:300:300], "b"), []string{"spec.containers[300].image"}, true},
		} {
			t.Run(form+"/"+name, func(t *testing.T) {
				got := webhooktest.Send(t, ratcheting(fn), path, webhooktest.Update(podWith(tc.old...), podWith(tc.updated...)))
				var denied []string
				if !got.Allowed {
					wantEqual(t, got.Denial.Code, 422)
					for _, cause := range got.Denial.Details.Causes {
						denied = append(denied, cause.Field)
					}
				}
				wantEqual(t, denied, tc.denied)
				wantEqual(t, len(got.Warnings) > 0, tc.warned)
			})
		}
		webhooktest.Send(t, ratcheting(fn), path, createPod()).WantDenied("pin it")
	}
}

func TestAViolationIsComparedAtTheFieldThatItNames(t *testing.T) {
	const key = "example.com/a.b"
	annotations := field.NewPath("metadata", "annotations")
	edits := map[string]func(*corev1.Pod){
		"label":      func(p *corev1.Pod) { p.Labels = map[string]string{"a": "b"} },
		"annotation": func(p *corev1.Pod) { p.Annotations[key] = "2" },
		"image":      func(p *corev1.Pod) { p.Spec.Containers[0].Image = "other" },
		"finalizer":  func(p *corev1.Pod) { p.Finalizers = []string{"example.com/a"} },
	}
	const all = "label annotation image"
	for err, deniedEdits := range map[error]string{
		field.Forbidden(annotations.Key(key), ""):                                      "annotation",
		field.Forbidden(annotations.Child(key), ""):                                    "annotation",
		field.Forbidden(field.NewPath("spec", "containers"), ""):                       "image",
		field.Required(field.NewPath("metadata", "labels").Key("owner"), ""):           "",
		field.Required(field.NewPath("spec", "securityContext", "runAsUser"), ""):      "",
		field.Forbidden(field.NewPath("image"), ""):                                    all,
		field.Forbidden(field.NewPath("spec", "containers").Key("app").Child("a"), ""): all,
		field.Forbidden(field.NewPath("spec", "privileged"), ""):                       all,
		field.Invalid(field.NewPath("spec", "containers").Key("3proxy"), "", ""):       all,
		errors.New("no field"): all,
	} {
		for name, edit := range edits {
			old := newPod()
			old.Annotations = map[string]string{key: "1", "example": "x"}
			updated := old.DeepCopy()
			edit(updated)
			wh := ratcheting(typed[corev1.Pod](utilerrors.NewAggregate([]error{err})))
			if got := webhooktest.Send(t, wh, path, webhooktest.Update(old, updated)); got.Allowed == strings.Contains(deniedEdits, name) {
				t.Errorf("%v, and a new %s: got %s", err, name, got)
			}
		}
	}
}

func TestAnOldViolationThatEndsTheFunctionHidesNoNewOne(t *testing.T) {
	firstOf := func(_ context.Context, r *podRequest) error {
		switch list := unpinned(r.New); {
		case list != nil:
			return list[0]
		case r.New.Labels["root"] != "" || r.New.Status.Message != "":
			return errors.New("no")
		}
		return nil
	}
	for form, fn := range map[string]podRule{
		"a field error": firstOf,
		"in a Join":     func(ctx context.Context, r *podRequest) error { return errors.Join(firstOf(ctx, r)) },
		"a plain error": func(ctx context.Context, r *podRequest) error { return errors.New(firstOf(ctx, r).Error()) },
	} {
		t.Run(form, func(t *testing.T) {
			send := func(edit func(*corev1.Pod)) *webhooktest.Result {
				updated := podWith("a", "b@1")
				edit(updated)
				return webhooktest.Send(t, ratcheting(fn), path, webhooktest.Update(podWith("a", "b@1"), updated))
			}
			send(func(p *corev1.Pod) { p.Spec.Containers[1].Image = "b" }).WantDenied("pin it")
			send(func(p *corev1.Pod) { p.Labels = map[string]string{"root": "yes"} }).WantDenied("pin it")
			send(func(p *corev1.Pod) { p.Status.Message = "a" }).WantDenied("pin it")
			send(func(p *corev1.Pod) { p.Finalizers, p.ResourceVersion = []string{"example.com/a"}, "2" }).WantAllowed().WantWarning("not new")
		})
	}
}

func TestALoneErrorAboutMetadataIsNewIfItsFieldChanged(t *testing.T) {
	wh := ratcheting(func(context.Context, *podRequest) error {
		return field.Forbidden(field.NewPath("metadata", "finalizers"), "use none")
	})
	old, updated := newPod(), newPod()
	old.Finalizers, updated.Finalizers = []string{"example.com/a"}, []string{"example.com/a", "example.com/b"}
	webhooktest.Send(t, wh, path, webhooktest.Update(old, updated)).WantDenied("use none")
	webhooktest.Send(t, wh, path, webhooktest.Update(old, old)).WantAllowed()
}

func TestTheRunOnTheStoredObjectIsDryAndUnheard(t *testing.T) {
	wh, log := newLoggedWebHook()
	result := resultOf(wh)
	var dry []bool
	webhooks.Validate(wh, onPods, webhooks.Named("rule", webhooks.OnlyNewViolations(func(ctx context.Context, r *podRequest) error {
		dry = append(dry, r.IsDryRun())
		version := r.New.ResourceVersion
		r.Warnf("saw %s", version)
		r.Audit("saw-"+version, "yes")
		r.Logger().Info("saw " + version)
		wantEqual(t, parse[corev1.Pod](t, r.Object.Raw).ResourceVersion, version)
		return pinned(ctx, r)
	})))
	old, updated := newPod(), newPod()
	old.ResourceVersion, updated.ResourceVersion = "old", "new"
	got := webhooktest.Send(t, wh, path, webhooktest.Update(old, updated)).WantAllowed()
	wantEqual(t, dry, []bool{false, true})
	wantEqual(t, got.Warnings, []string{"saw new", "Pod shop/web: rule: spec.containers[0].image: Forbidden: pin it (allowed, as it is not new)"})
	wantEqual(t, got.Audit, map[string]string{"saw-new": "yes"})
	wantEqual(t, result.Ratcheted, []string{"rule"})
	if text := logText(t, log); strings.Contains(text, "saw old") || !strings.Contains(text, "an old violation") {
		t.Errorf("got the log %s", text)
	}
}

func TestTheSameErrorOnceMoreIsNew(t *testing.T) {
	vague := func(_ context.Context, r *podRequest) (err error) {
		for range unpinned(r.New) {
			err = errors.Join(err, field.ErrorList{field.Required(field.NewPath("spec", "digest"), "")}.ToAggregate())
		}
		return err
	}
	webhooktest.Send(t, ratcheting(vague), path, webhooktest.Update(podWith("a"), podWith("a", "b"))).WantDenied("spec.digest")
}

func TestInDoubtAViolationIsNew(t *testing.T) {
	update := webhooktest.Update(newPod(), newPod())
	webhooktest.Send(t, ratcheting(func(ctx context.Context, r *podRequest) error {
		if r.IsDryRun() {
			panic("on the stored object")
		}
		return pinned(ctx, r)
	}), path, update).WantDenied("pin it")
	webhooktest.WantFailure(t, ratcheting(typed[corev1.Pod](webhooks.Failure(errors.New("down")))), path, update, "down")

	// The stored field is not missing, but unreadable.
	unreadable := `{"apiVersion":"v1","kind":"Pod","spec":{"priority":"high"}}`
	webhooktest.Send(t, ratcheting(requiring("spec.priority")), path,
		webhooktest.Update(unreadable, newPod())).WantDenied("spec.priority")
}

// privileged takes names such as "a!", which stands for the privileged container a.
func privileged(names string) *corev1.Pod {
	pod := podWith()
	for word := range strings.FieldsSeq(names) {
		name, isPrivileged := strings.CutSuffix(word, "!")
		security := &corev1.SecurityContext{Privileged: &isPrivileged}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name, SecurityContext: security})
	}
	return pod
}

func unprivileged(_ context.Context, r *podRequest) error {
	var list field.ErrorList
	for i, c := range r.New.Spec.Containers {
		if *c.SecurityContext.Privileged {
			at := field.NewPath("spec", "containers").Index(i).Child("securityContext", "privileged")
			list = append(list, field.Forbidden(at, ""))
		}
	}
	return list.ToAggregate()
}

func TestAListItemIsFollowedByItsKey(t *testing.T) {
	for _, tc := range []struct{ old, updated, denied string }{
		{"a!", "b! a", "containers[0]"},
		{"a!", "b!", "containers[0]"},
		{"a! b", "b! a", "containers[0]"},
		{"a!", "b! a!", "containers[0]"},
		{"a!", "a! a!", "containers[1]"},
		{"a! b!", "b!", ""},
		{"a! b", "b a!", ""},
		{"a!", "c b a!", ""},
	} {
		t.Run(tc.old+" to "+tc.updated, func(t *testing.T) {
			review := webhooktest.Update(privileged(tc.old), privileged(tc.updated))
			got := webhooktest.Send(t, ratcheting(unprivileged), path, review)
			if tc.denied == "" {
				got.WantAllowed().WantWarning("not new")
			} else {
				wantEqual(t, len(got.WantDenied(tc.denied).Denial.Details.Causes), 1)
			}
		})
	}
}

func TestAListsKeyComesFromItsTagOrElseFromTheWholeItem(t *testing.T) {
	wh := ratcheting(func(_ context.Context, r *podRequest) error {
		var list field.ErrorList
		for i := range r.New.Spec.Containers[0].Ports {
			list = append(list, field.Forbidden(field.NewPath("spec", "containers").Index(0).Child("ports").Index(i).Child("hostIP"), ""))
		}
		for i := range r.New.Spec.Tolerations {
			list = append(list, field.Forbidden(field.NewPath("spec", "tolerations").Index(i).Child("operator"), ""))
		}
		return list.ToAggregate()
	})
	old := newPod()
	old.Spec.Containers[0].Ports = []corev1.ContainerPort{{Name: "a", ContainerPort: 1, HostIP: "::"}, {Name: "b", ContainerPort: 2, HostIP: "::"}}
	old.Spec.Tolerations = []corev1.Toleration{{Key: "a", Operator: "Exists"}, {Key: "b", Operator: "Exists"}}
	send := func(edit func(*corev1.PodSpec)) *webhooktest.Result {
		updated := old.DeepCopy()
		edit(&updated.Spec)
		return webhooktest.Send(t, wh, path, webhooktest.Update(old, updated))
	}
	send(func(s *corev1.PodSpec) { s.Containers[0].Ports[0].Name = "renamed" }).WantAllowed()
	send(func(s *corev1.PodSpec) { s.Containers[0].Ports[0].ContainerPort = 3 }).WantDenied("ports[0]")
	send(func(s *corev1.PodSpec) { s.Tolerations = s.Tolerations[1:] }).WantAllowed()
	send(func(s *corev1.PodSpec) { s.Tolerations[1].Key = "c" }).WantDenied("tolerations[1]")
}

func TestAnAbsentFieldIsUnchangedOnlyIfTheObjectCouldHaveIt(t *testing.T) {
	old := &appsv1.Deployment{}
	old.Spec.Template.Spec = podWith("a").Spec
	updated := old.DeepCopy()
	updated.Spec.Template.Spec = podWith("a", "b").Spec

	for at, want := range map[string][2]bool{ // with an API type, and with none
		"spec.resources.limits":                             {false, false},
		"spec.template.spec.containers[0].limits":           {false, true},
		"spec.template.spec.containers[0].image.digest":     {false, false},
		"spec.template.spec.containers[7].image":            {false, false},
		"spec.template.spec.initContainers[0].image":        {false, false},
		"metadata.owner":                                    {false, false},
		"spec.template.spec.containers[0].resources.limits": {true, true},
		"spec.template.spec.securityContext.fsGroup":        {true, false},
		"metadata.labels[example.com/owner]":                {true, true},
		"metadata.annotations.example.com/owner":            {true, true},
	} {
		err := field.ErrorList{field.Required(field.NewPath(at), "")}.ToAggregate()
		withType, without := newWebHook(), newWebHook()
		webhooks.Validate(withType, onAnything, webhooks.OnlyNewViolations(typed[appsv1.Deployment](err)))
		webhooks.Validate(without, onAnything, webhooks.OnlyNewViolations(typed[unstructured.Unstructured](err)))
		for i, wh := range []*webhooks.WebHook{withType, without} {
			if got := webhooktest.Send(t, wh, path, webhooktest.Update(old, updated)); got.Allowed != want[i] {
				t.Errorf("%s, webhook %d: got %s", at, i, got)
			}
			webhooktest.Send(t, wh, path, webhooktest.Update(old, old)).WantAllowed()
		}
	}
}

func TestNothingIsNewInACopy(t *testing.T) {
	copying := func(fn podRule) *webhooks.WebHook {
		wh := newWebHook()
		webhooks.Validate(wh, onPods, func(ctx context.Context, r *podRequest) error {
			r.Copied = true
			return fn(ctx, r)
		})
		return wh
	}
	webhooktest.Send(t, copying(webhooks.OnlyNewViolations(pinned)), path, createPod()).WantAllowed().WantWarning("not new")
	webhooktest.Send(t, copying(pinned), path, createPod()).WantDenied("pin it")
	down := typed[corev1.Pod](webhooks.Failure(errors.New("down")))
	webhooktest.WantFailure(t, copying(webhooks.OnlyNewViolations(down)), path, createPod(), "down")
}

func TestAnAbsentFieldThatItemsHaveTooHidesNoSecondViolator(t *testing.T) {
	wh := ratcheting(func(_ context.Context, r *podRequest) error {
		var list field.ErrorList
		for _, c := range r.New.Spec.Containers {
			if c.Resources.Limits == nil {
				list = append(list, field.Required(field.NewPath("spec", "resources", "limits"), "")) // a Pod has that field too
			}
		}
		return list.ToAggregate()
	})
	limited := func(pod *corev1.Pod) *corev1.Pod {
		pod.Spec.Containers[1].Resources.Limits = corev1.ResourceList{"cpu": {}}
		return pod
	}
	send := func(old, updated *corev1.Pod) *webhooktest.Result {
		return webhooktest.Send(t, wh, path, webhooktest.Update(old, updated))
	}
	send(podWith("a"), podWith("a", "b")).WantDenied("spec.resources.limits")
	send(limited(podWith("a", "b")), podWith("a", "b")).WantDenied("spec.resources.limits")
	send(podWith("a"), limited(podWith("a", "b"))).WantAllowed()
	send(podWith("a"), podWith("other")).WantAllowed()
}

func TestAPortsProtocolIsPartOfItsKey(t *testing.T) {
	wh := ratcheting(func(_ context.Context, r *podRequest) error {
		var list field.ErrorList
		for i, port := range r.New.Spec.Containers[0].Ports {
			if port.HostPort != 0 {
				list = append(list, field.Forbidden(field.NewPath("spec", "containers").Index(0).Child("ports").Index(i).Child("hostPort"), ""))
			}
		}
		return list.ToAggregate()
	})
	with := func(ports ...corev1.ContainerPort) *corev1.Pod {
		pod := newPod()
		pod.Spec.Containers[0].Ports = ports
		return pod
	}
	tcp := corev1.ContainerPort{ContainerPort: 53, Protocol: "TCP"}
	tcpOnHost := corev1.ContainerPort{ContainerPort: 53, Protocol: "TCP", HostPort: 53}
	udpOnHost := corev1.ContainerPort{ContainerPort: 53, Protocol: "UDP", HostPort: 53}
	webhooktest.Send(t, wh, path, webhooktest.Update(with(tcpOnHost), with(udpOnHost, tcp))).WantDenied("ports[0]")
	webhooktest.Send(t, wh, path, webhooktest.Update(with(tcp, udpOnHost), with(udpOnHost))).WantAllowed()
}

package controllerruntime_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func create(object string) []byte { return must(webhooktest.Create(object).Body()) }

func update(old, updated string) []byte { return must(webhooktest.Update(old, updated).Body()) }

func convert(object, version string) []byte {
	return fmt.Appendf(nil, `{"apiVersion":"apiextensions.k8s.io/v1","kind":"ConversionReview",`+
		`"request":{"uid":"1","desiredAPIVersion":"batch.example.com/%s","objects":[%s]}}`, version, object)
}

// sameVerdicts has every sort of result, from every method.
func sameVerdicts() (all []comparison) {
	jobs := schema.GroupResource{Group: hubKind.Group, Resource: "jobs"}
	fields := field.ErrorList{field.Required(field.NewPath("spec", "steps"), "none"), field.Invalid(field.NewPath("spec", "retries"), 7, "too many")}
	handlers := map[string]handler[*hub]{
		"nothing":                returning(nil),
		"warnings":               returning(nil, "one", "two"),
		"a plain error":          returning(errors.New("no\nnever"), "one"),
		"a field error":          returning(fields[0]),
		"an aggregate":           returning(fields.ToAggregate()),
		"joined errors":          returning(errors.Join(fields[0], apierrors.NewBadRequest("bad"))),
		"Invalid":                returning(apierrors.NewInvalid(hubKind.GroupKind(), "a", fields), "one"),
		"Forbidden":              returning(apierrors.NewForbidden(jobs, "a", fields[1])),
		"a wrapped NotFound":     returning(fmt.Errorf("look up: %w", apierrors.NewNotFound(jobs, "b"))),
		"Conflict":               returning(apierrors.NewConflict(jobs, "a", errors.New("busy"))),
		"InternalError":          returning(apierrors.NewInternalError(errors.New("broken"))),
		"TooManyRequests":        returning(apierrors.NewTooManyRequests("later", 3)),
		"a status with no code":  returning(&apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonForbidden, Message: "no"}}),
		"a timeout of its own":   returning(fmt.Errorf("look up: %w", context.DeadlineExceeded)),
		"all that it was handed": echo[*hub],
	}
	old, updated := hubWith(`"retries":1`), hubWith(`"retries":9007199254740993`)
	reviews := map[string]webhooktest.Review{
		"create": webhooktest.Create(updated).As("ann", "staff").DryRun(), "update": webhooktest.Update(old, updated),
		"status": webhooktest.Update(old, updated).Subresource(old, "status"), "delete": webhooktest.Delete(old),
		"an irregular plural": webhooktest.Create(old).Resource("jobbery"),
	}
	for result, h := range handlers {
		for operation, review := range reviews {
			for _, path := range []string{mutatePath, validatePath} {
				all = append(all, comparison{name: result + " on " + operation + path, handler: h, path: path, body: must(review.Body())})
			}
		}
	}
	return all
}

// samePatches has each edit meet each object. In none does a list item with an unknown field or an explicit zero move.
func samePatches() (all []comparison) {
	edits := map[string]func(*hub){
		"no edit":                   func(*hub) {},
		"an equal value":            func(h *hub) { h.Name = strings.Clone(h.Name) },
		"a default":                 func(h *hub) { h.Spec.Retries = 3 },
		"a cleared field":           func(h *hub) { h.Spec.Steps = nil },
		"a first label":             func(h *hub) { metav1.SetMetaDataLabel(&h.ObjectMeta, "example.com/a~b", "c") },
		"an empty map":              func(h *hub) { h.Labels = map[string]string{} },
		"an added item":             func(h *hub) { h.Spec.Steps = append(h.Spec.Steps, step{"c"}) },
		"a new order":               func(h *hub) { slices.Reverse(h.Spec.Steps) },
		"a bool turned off":         func(h *hub) { h.Spec.Paused = false },
		"a zeroed struct":           func(h *hub) { h.Spec.Limits = limits{} },
		"a nil map":                 func(h *hub) { h.Spec.Tags.Labels = nil },
		"a filled struct":           func(h *hub) { h.Spec.Limits.Max = 2 },
		"a new struct":              func(h *hub) { h.Spec.Window = &window{} },
		"a new container":           func(h *hub) { h.Spec.Containers = append(h.Spec.Containers, corev1.Container{Name: "z"}) },
		"a copied container":        func(h *hub) { h.Spec.Containers = append(h.Spec.Containers, h.Spec.Containers...) },
		"whole numbers in raw JSON": func(h *hub) { h.Spec.Config = &runtime.RawExtension{Raw: []byte(`{"a":1.0,"b":[1e3,1.50]}`)} },
		"items in doubt": func(h *hub) {
			for i := range h.Spec.Steps {
				h.Spec.Steps[i].Name += "-x"
			}
			h.Spec.Steps = append([]step{{"new"}}, h.Spec.Steps...)
		},
	}
	specs := []string{
		``,
		`"unknown":1,"steps":[{"name":"a"},{"name":"b"}]`,
		`"memory":"0.5Gi","steps":[{}],"paused":true`,
		`"memory":1,"paused":false,"retries":0,"steps":[],"limits":{"strict":false}`,
		`"limits":{"strict":true,"every":"5m"},"window":{"length":"90m","unknown":"<&>"}`,
		`"window":{"days":[],"limits":{"max":0}},"memory":null,"tags":{"labels":{}}`,
		`"memory":"0.5Gi","config":{"a":1,"b":[7,1.5]}`,
		`"containers":[{"name":"a","tty":false,"env":[{"name":"A","value":""}],"resources":{"limits":{"cpu":0.5}}}]`,
	}
	for name, edit := range edits {
		for _, spec := range specs {
			all = append(all, comparison{name: name + " in " + spec, handler: editing(edit), path: mutatePath, body: create(hubWith(spec))})
		}
	}
	return append(all, comparison{name: "CONNECT", handler: echo[*hub], path: validatePath, body: fixture.Review("pod-exec-connect")})
}

func sameConversions() []comparison {
	const metadata = `"name":"a","uid":"1","labels":{"a":"b"},"finalizers":["example.com/a"],`
	return []comparison{
		{name: "to the hub", path: "/convert", body: convert(job("v2", metadata, `"attempts":9007199254740993`), "v1")},
		{name: "from the hub", path: "/convert", body: convert(job("v1", metadata, `"retries":2,"steps":[{"name":"a"}]`), "v2")},
		{name: "in the Go form", path: "/convert", body: convert(hubWith(`"memory":"0.5Gi","window":{"length":"90m","limits":{"strict":false}}`), "v2")},
		{name: "with explicit zeros", path: "/convert", body: convert(job("v2", metadata, `"attempts":1,"memory":null,"window":{"days":[],"limits":{"every":"0s"}}`), "v1")},
		{name: "between spokes", path: "/convert", body: convert(job("v3", metadata, `"attempts":2`), "v2")},
		{name: "between spokes, with a note of the hub", path: "/convert", body: convert(job("v3", `"name":"stashing","uid":"1",`, `"attempts":2`), "v2")},
		{name: "from the hub, with a note of it", path: "/convert", body: convert(job("v1", `"name":"stashing","uid":"1",`, `"retries":2`), "v2")},
		{name: "with edits to metadata", path: "/convert", body: convert(job("v2", `"name":"annotated","labels":{"a":"b","c":"d"},`, `"attempts":2`), "v1")},
	}
}

func differences() []comparison {
	admitting := func(object string) func(*answer) {
		return func(a *answer) { *a = answer{Allowed: true, Object: parse[any]([]byte(object))} }
	}
	denying := func(code int32, reason metav1.StatusReason, message string) func(*answer) {
		return func(a *answer) { *a = answer{Code: code, Reason: reason, Message: message} }
	}
	badRequest := func(message string) func(*answer) {
		return denying(http.StatusBadRequest, metav1.StatusReasonBadRequest, message)
	}
	otherKind := func(kind string) func(*answer) {
		return badRequest("the webhook takes batch.example.com/v1 Job, but the review holds " + kind + ": name only that kind and version in its rule")
	}
	allow, empty := returning(nil), hubWith("")
	const misfit, misfitText = `"retries":"many"`, "spec.retries: the string does not fit int64"
	return []comparison{{
		difference: "An unknown field in a list item that moves", path: mutatePath, body: create(hubWith(`"steps":[{"name":"a","unknown":1}]`)),
		handler: editing(func(h *hub) { h.Spec.Steps = slices.Insert(h.Spec.Steps, 0, step{"first"}) }),
		change:  admitting(hubWith(`"steps":[{"name":"first"},{"name":"a","unknown":1}]`)),
	}, {
		difference: "An explicit zero that Go omits, in a list item that moves", path: mutatePath,
		body:    create(hubWith(`"containers":[{"name":"a","tty":false}]`)),
		handler: editing(func(h *hub) { h.Spec.Containers = slices.Insert(h.Spec.Containers, 0, corev1.Container{Name: "first"}) }),
		change:  admitting(hubWith(`"containers":[{"name":"first","resources":{}},{"name":"a","resources":{},"tty":false}]`)),
	}, {
		difference: "An unknown field in a list item that is copied, or in an omitzero struct that is set or cleared", name: ": copied", path: mutatePath,
		body:    create(hubWith(`"steps":[{"name":"a","unknown":1}]`)),
		handler: editing(func(h *hub) { h.Spec.Steps = append(h.Spec.Steps, h.Spec.Steps[0]) }),
		change:  admitting(hubWith(`"steps":[{"name":"a","unknown":1},{"name":"a","unknown":1}]`)),
	}, {
		difference: "An unknown field in a list item that is copied, or in an omitzero struct that is set or cleared", name: ": set", path: mutatePath,
		body:    create(hubWith(`"limits":{"unknown":1}`)),
		handler: editing(func(h *hub) { h.Spec.Limits.Max = 2 }), change: admitting(hubWith(`"limits":{"max":2,"unknown":1}`)),
	}, {
		difference: "An unknown field in a list item that is copied, or in an omitzero struct that is set or cleared", name: ": cleared", path: mutatePath,
		body:    create(hubWith(`"limits":{"strict":true,"unknown":1}`)),
		handler: editing(func(h *hub) { h.Spec.Limits = limits{} }), change: admitting(hubWith(`"limits":{"unknown":1}`)),
	}, {
		difference: "A defaulter writes an integer over 2⁵³", path: mutatePath, body: create(empty),
		handler: editing(func(h *hub) { h.Spec.Retries = 1<<53 + 1 }), change: admitting(hubWith(`"retries":9007199254740993`)),
	}, {
		difference: "A defaulter rebuilds a list item that has an unknown field", path: mutatePath,
		body:    create(hubWith(`"steps":[{"name":"a","unknown":1}]`)),
		handler: editing(func(h *hub) { h.Spec.Steps = []step{{"first"}, {h.Spec.Steps[0].Name + "-x"}} }),
		change: denying(http.StatusForbidden, metav1.StatusReasonForbidden, "cannot apply the webhook's edits: spec.steps: "+
			"cannot tell which item became which, and the webhook does not know the field spec.steps[0].unknown"),
	}, {
		difference: "A defaulter drops one of two list items that differ only in unknown fields", path: mutatePath,
		body:    create(hubWith(`"steps":[{"unknown":1},{"unknown":2}]`)),
		handler: editing(func(h *hub) { h.Spec.Steps = slices.Clone(h.Spec.Steps[1:]) }), change: admitting(hubWith(`"steps":[{"name":"","unknown":2}]`)),
	}, {
		difference: "A status with no reason or no message", name: ": a panic", handler: editing(func(*hub) { panic("oops") }), path: validatePath, body: create(empty),
		change: func(a *answer) { a.Reason = metav1.StatusReasonInternalError },
	}, {
		difference: "A status with no reason or no message", handler: returning(errors.New("")), path: validatePath, body: create(empty),
		change: func(a *answer) { a.Message = "the webhook gave no reason" },
	}, {
		difference: "A long message or cause, or very many causes or warnings", handler: returning(errors.New(strings.Repeat("x", 5000))), path: validatePath, body: create(empty),
		change: func(a *answer) { a.Message = a.Message[:3067] + " ... " + a.Message[:1024] },
	}, {
		difference: "A warning with a control character, or a repeated one", handler: returning(nil, "a\nb", "c", "c", "\td"), path: validatePath, body: create(empty),
		change: func(a *answer) { a.Warnings = []string{"a b", "c", "d"} },
	}, {
		difference: "Another kind or version", name: ": a version", handler: allow, path: validatePath, body: create(job("v2", "", "")),
		change: otherKind("batch.example.com/v2 Job"),
	}, {
		difference: "Another kind or version", name: ": a Scale", handler: allow, path: mutatePath, body: fixture.Review("deployment-scale"),
		change: otherKind("autoscaling/v1 Scale"),
	}, {
		difference: "Another kind or version", name: ": CONNECT", handler: allow, path: mutatePath, body: fixture.Review("pod-exec-connect"),
		change: otherKind("v1 PodExecOptions"),
	}, {
		difference: "An object that does not fit its Go type", handler: allow, path: validatePath, body: create(hubWith(misfit)),
		change: badRequest("cannot read the object: " + misfitText),
	}, {
		difference: "An update that repairs an object which does not fit, or only removes its finalizers", handler: allow, path: validatePath, body: update(hubWith(misfit), empty),
		change: func(a *answer) {
			*a = answer{Allowed: true, Warnings: []string{"the stored object was checked without what the webhook cannot read, such as " + misfitText}}
		},
	}, {
		difference: "An update that repairs an object which does not fit, or only removes its finalizers", name: ": finalizers", handler: allow, path: validatePath,
		body: update(job("v1", `"finalizers":["a"],`, misfit), job("v1", "", misfit)), change: func(a *answer) { *a = answer{Allowed: true} },
	}, {
		difference: "A quantity with over 64 digits, or over two in its exponent", handler: allow, path: validatePath, body: create(hubWith(`"memory":"1e100"`)),
		change: badRequest("cannot read the object: spec.memory: the string does not fit resource.Quantity: the limit is 64 digits, and 2 in an exponent"),
	}, {
		difference: "A review over 7 MiB", handler: allow, path: validatePath, body: create(hubWith(`"unknown":"` + strings.Repeat("x", 7<<20) + `"`)),
		change: func(a *answer) { *a = answer{Allowed: true} },
	}, {
		difference: "The handler's context", path: validatePath, body: create(empty), change: func(a *answer) { a.Warnings = []string{"deadline: true"} },
		handler: func(ctx context.Context, _ string, _ ...*hub) (admission.Warnings, error) {
			_, has := ctx.Deadline()
			return []string{fmt.Sprint("deadline: ", has)}, nil
		},
	}, {
		difference: "A conversion meets a field that the source type lacks", path: "/convert", body: convert(hubWith(`"memory":"0.5Gi","unknown":1`), "v2"),
		change: admitting(job("v2", `"name":"a",`, `"attempts":1,"memory":"512Mi","unknown":1`)),
	}, {
		difference: "A conversion meets a field that the source type lacks", name: ": the rest is in its Go form", path: "/convert",
		body: convert(hubWith(`"paused":false,"memory":null,"window":{"length":"90m","limits":{"strict":false,"every":"0s"},"unknown":1}`), "v2"),
		change: func(a *answer) {
			a.Object.(map[string]any)["spec"].(map[string]any)["window"].(map[string]any)["unknown"] = int64(1)
		},
	}, {
		difference: "A conversion meets a field that the source type lacks", name: ": its parent goes", path: "/convert",
		body: convert(hubWith(`"steps":[{"name":"a","unknown":1}]`), "v2"),
		change: func(a *answer) {
			*a = answer{Failed: true, Message: `convert Job "shop/a" from batch.example.com/v1 to batch.example.com/v2: ` +
				"spec.steps[0].unknown would be lost: the Go type lacks it, and spec.steps is gone from the result; add the field to the types"}
		},
	}, {
		difference: "A conversion does not copy the metadata", path: "/convert", body: convert(job("v1", `"name":"a","labels":{"a":"b"},`, ""), "v3"),
		change: admitting(job("v3", `"name":"a","labels":{"a":"b"},`, `"attempts":1`)),
	}, {
		difference: "A conversion to the object's own version", path: "/convert", body: convert(empty, "v1"), change: admitting(empty),
	}, {
		difference: "A conversion fails", path: "/convert", body: convert(job("v2", `"name":"unlucky",`, ""), "v1"),
		change: func(a *answer) {
			a.Message = `convert Job "shop/unlucky" from batch.example.com/v2 to batch.example.com/v1: ` + a.Message
		},
	}}
}

// echo denies with a digest of its arguments, and of the request in its context.
func echo[T runtime.Object](ctx context.Context, method string, objects ...T) (admission.Warnings, error) {
	request, err := admission.RequestFromContext(ctx)
	if err != nil {
		panic(err)
	}
	return nil, fmt.Errorf("%s of %x in %x", method, sha256.Sum256(must(json.Marshal(objects))), sha256.Sum256(must(json.Marshal(request))))
}

func TestCapturedReviewsGetTheSameAnswers(t *testing.T) {
	label := func(_ context.Context, _ string, pods ...*corev1.Pod) (admission.Warnings, error) {
		metav1.SetMetaDataLabel(&pods[0].ObjectMeta, "seen", "true")
		return admission.Warnings{pods[0].Spec.Containers[0].Image}, nil
	}
	for _, h := range []handler[*corev1.Pod]{echo[*corev1.Pod], label} {
		before, after := bothLibraries(&corev1.Pod{}, h)
		for _, name := range []string{
			"create-small", "create-realistic", "create-generatename", "create-dryrun", "create-v1beta1", "update", "status", "ephemeralcontainers", "delete",
		} {
			for _, path := range []string{"/mutate--v1-pod", "/validate--v1-pod"} {
				t.Run(name+path, func(t *testing.T) {
					c := comparison{path: path, body: fixture.Review("pod-" + name)}
					if c.run(t, before, after); c.answerOf(after).Failed {
						t.Error("the review failed")
					}
				})
			}
		}
	}
}

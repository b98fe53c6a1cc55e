package patch_test

import (
	"encoding/json"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
)

// The API server sends a built-in kind as Go spells it, and a custom resource with its keys sorted.
func BenchmarkGoForm(b *testing.B) {
	var review admissionv1.AdmissionReview
	if err := json.Unmarshal(fixture.Review("deployment-create"), &review); err != nil {
		b.Fatal(err)
	}
	builtIn := review.Request.Object.Raw
	for name, object := range map[string][]byte{"built in": builtIn, "sorted keys": marshal(b, exact(b, builtIn))} {
		b.Run(name, func(b *testing.B) {
			before, after, marks := marked[appsv1.Deployment](b, string(object))
			after.Spec.Paused = true
			b.ReportAllocs()
			for b.Loop() {
				doc := patch.NewDocument(object)
				if _, err := doc.Diff(patch.Edit{Before: before, After: after, Marks: marks, GoForm: true}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

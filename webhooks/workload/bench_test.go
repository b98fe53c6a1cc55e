package workload_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/workload"
)

// BenchmarkADeployment judges a captured Deployment. Each mutator edits it, on a path of its own.
func BenchmarkADeployment(b *testing.B) {
	body := fixture.Review("deployment-create")
	hasContainers := func(_ context.Context, r *request) error {
		if len(r.New.Spec.Containers) == 0 {
			return errors.New("no containers")
		}
		return nil
	}
	mutators := []rule{
		pin,
		editing(func(pod *corev1.PodTemplateSpec) { metav1.SetMetaDataLabel(&pod.ObjectMeta, "added", "yes") }),
		editing(func(pod *corev1.PodTemplateSpec) { pod.Spec.PriorityClassName = "low" }),
	}
	for _, size := range []struct{ rules, mutators int }{{1, 0}, {1, 3}, {50, 0}, {50, 3}} {
		b.Run(fmt.Sprintf("rules=%d/mutators=%d", size.rules, size.mutators), func(b *testing.B) {
			wh := enforcing()
			for i := range size.rules {
				workload.Validate(wh, path, webhooks.Named(fmt.Sprint("rule-", i), hasContainers))
			}
			for i, fn := range mutators[:size.mutators] {
				workload.Mutate(wh, fmt.Sprint("/m", i), fn)
			}
			b.ReportAllocs()
			for b.Loop() {
				w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, path+"?timeout=10s", bytes.NewReader(body))
				r.Header.Set("Content-Type", "application/json")
				wh.ServeHTTP(w, r)
				if !bytes.Contains(w.Body.Bytes(), []byte(`"allowed":true`)) {
					b.Fatal(w.Body)
				}
			}
		})
	}
}

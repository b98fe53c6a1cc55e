package builtin_test

import (
	"bytes"
	"context"
	"encoding/json"
	"os"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/fixture"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// newWatchedCluster has the paths with which the admissions were recorded. They put what they get into seen.
func newWatchedCluster(t *testing.T, seen map[string]any) *simulate.Cluster {
	wh := webhooks.NewWebHook(nil)
	everything := schema.GroupVersionResource{Group: webhooks.Any, Version: webhooks.Any, Resource: webhooks.Any}
	for path, resource := range map[string]schema.GroupVersionResource{
		"/first":          everything,
		"/last":           everything,
		"/old-autoscaler": {Group: "autoscaling", Version: "v1", Resource: "horizontalpodautoscalers"},
		"/new-autoscaler": {Group: "autoscaling", Version: "v2", Resource: "horizontalpodautoscalers"},
		"/old-event":      {Version: "v1", Resource: "events"},
		"/new-event":      {Group: "events.k8s.io", Version: "v1", Resource: "events"},
	} {
		register := webhooks.Validate[unstructured.Unstructured]
		if path == "/first" {
			register = webhooks.Mutate[unstructured.Unstructured]
		}
		wh.SetPolicy(path, webhooks.Policy{FailurePolicy: registrationv1.Ignore})
		register(wh, webhooks.On(path, resource, admissionv1.Create), func(_ context.Context, r *webhooks.Request[unstructured.Unstructured]) error {
			seen[path] = fixture.WithoutChance(r.New.DeepCopy(), path != "/first")
			return nil
		})
	}
	cluster, err := simulate.New(wh, simulate.Options{AllowUnknownFields: true})
	if err != nil {
		t.Fatal(err)
	}
	return cluster
}

// knownOf drops the fields that are newer than this module's libraries.
func knownOf(t *testing.T, object any) (known any) {
	members, _ := object.(map[string]any)
	goType := builtin.GoType((&unstructured.Unstructured{Object: members}).GroupVersionKind())
	if goType == nil {
		return object
	}
	typed := reflect.New(goType).Interface()
	for _, step := range [][2]any{{object, typed}, {typed, &known}} {
		text, err := json.Marshal(step[0])
		if err == nil {
			err = json.Unmarshal(text, step[1])
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return known
}

// To record the file anew: internal/e2e/run -run 'TestCheckSaysWhatAClusterWouldSay/every_kind' -record
func TestHandlersGetWhatARealAPIServerGave(t *testing.T) {
	recorded, err := os.ReadFile("testdata/admissions.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	seen := map[string]any{}
	cluster, kinds := newWatchedCluster(t, seen), map[schema.GroupVersionKind]bool{}
	for line := range bytes.Lines(recorded) {
		var admission fixture.Admission
		if err := json.Unmarshal(line, &admission); err != nil {
			t.Fatal(err)
		}
		kind := admission.Sent.GroupVersionKind()
		if builtin.GoType(kind) == nil {
			continue // it is newer than this module's libraries
		}
		kinds[kind] = true
		clear(seen)
		// An error ends the request, which shows below if the API server went on.
		_, err := cluster.Send(t.Context(), simulate.Request{Object: admission.Sent, DryRun: true, User: admission.User})
		for path, want := range admission.Seen {
			if diff := cmp.Diff(knownOf(t, want), knownOf(t, seen[path])); diff != "" {
				t.Errorf("%s at %s: got the error %v and (-cluster +simulated):\n%s", kind, path, err, diff)
			}
		}
	}
	if len(kinds) < 45 {
		t.Errorf("compared only %d kinds", len(kinds))
	}
}

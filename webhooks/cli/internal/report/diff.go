package report

import (
	"reflect"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// diff returns a unified diff of two objects as YAML.
func diff(before, after *unstructured.Unstructured) string {
	before = before.DeepCopy()
	after = after.DeepCopy()
	context := 3
	if before.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		context = 0 // any annotation may hold a copy of the values, so none is shown in passing
		hide(mapAt(before, "data"), mapAt(after, "data"), func(string) bool { return true })
		// kubectl apply keeps a copy of the whole Secret in this annotation.
		isCopy := func(key string) bool { return key == corev1.LastAppliedConfigAnnotation }
		hide(mapAt(before, "metadata", "annotations"), mapAt(after, "metadata", "annotations"), isCopy)
	}
	unified := difflib.UnifiedDiff{A: linesOf(before), B: linesOf(after), Context: context}
	text, _ := difflib.GetUnifiedDiffString(unified) // it writes to memory
	return text
}

func linesOf(u *unstructured.Unstructured) []string {
	if metadata := mapAt(u, "metadata"); metadata["creationTimestamp"] == nil {
		delete(metadata, "creationTimestamp") // older libraries write it as null
	}
	text, _ := yaml.Marshal(u.Object) // it was JSON
	return difflib.SplitLines(strings.TrimSuffix(string(text), "\n"))
}

// mapAt returns a map inside u, or nil.
func mapAt(u *unstructured.Unstructured, path ...string) map[string]any {
	found, _, _ := unstructured.NestedFieldNoCopy(u.Object, path...)
	members, _ := found.(map[string]any)
	return members
}

// hide replaces the secret values of two maps with text that shows only whether they differ.
func hide(before, after map[string]any, isSecret func(key string) bool) {
	for key, value := range after {
		old, had := before[key]
		switch {
		case !isSecret(key):
		case had && !reflect.DeepEqual(old, value):
			after[key] = "(hidden, and changed)"
		default:
			after[key] = "(hidden)"
		}
	}
	for key := range before {
		if isSecret(key) {
			before[key] = "(hidden)"
		}
	}
}

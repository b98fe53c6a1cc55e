package cli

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
	context := 3
	if before.GroupVersionKind().GroupKind() == (schema.GroupKind{Kind: "Secret"}) {
		// Any annotation may hold a copy of the values, so none is shown in passing.
		before, after, context = before.DeepCopy(), after.DeepCopy(), 0
		hide(before.Object["data"], after.Object["data"], func(string) bool { return true })
		// kubectl apply keeps a copy of the whole Secret there.
		annotations := func(u *unstructured.Unstructured) any {
			found, _, _ := unstructured.NestedFieldNoCopy(u.Object, "metadata", "annotations")
			return found
		}
		hide(annotations(before), annotations(after), func(key string) bool { return key == corev1.LastAppliedConfigAnnotation })
	}
	lines := func(u *unstructured.Unstructured) []string {
		text, _ := yaml.Marshal(u.Object) // it was JSON
		return difflib.SplitLines(strings.TrimSuffix(string(text), "\n"))
	}
	text, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{A: lines(before), B: lines(after), Context: context}) // it writes to memory
	return text
}

// hide replaces the secret values of two maps with text that shows only whether they differ.
func hide(beforeMap, afterMap any, isSecret func(key string) bool) {
	before, _ := beforeMap.(map[string]any)
	after, _ := afterMap.(map[string]any)
	for key, value := range after {
		if old, had := before[key]; isSecret(key) {
			if after[key] = "(hidden)"; had && !reflect.DeepEqual(old, value) {
				after[key] = "(hidden, and changed)"
			}
		}
	}
	for key := range before {
		if isSecret(key) {
			before[key] = "(hidden)"
		}
	}
}

package simulate

import (
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks"
)

// A Result is what became of a request.
type Result struct {
	// Operation is the request's. With [Request.Apply], it tells an update from a creation.
	Operation admissionv1.Operation
	// Outcome is the cluster's. A failure that failurePolicy Ignore lets through
	// shows only in Paths. Unmatched means that no handler ran.
	Outcome webhooks.Outcome
	// Status is the error that the client gets, if the request is denied or fails.
	Status *metav1.Status
	// Sent is the object as the first path would get it, and Object as the last one
	// left it. They are one object if no patch changed it. Both are nil on DELETE, and for
	// a request that is Stored.
	Sent, Object *unstructured.Unstructured
	// Violations holds the findings of every path that denied. A cluster shows its
	// client only one validating path's.
	Violations []Finding
	Warnings   []Finding
	// Excepted holds each use of an exception, with its warning, which Warnings leaves out.
	Excepted []Finding
	// Overruled holds the failures that a path's denial, or another of its failures,
	// stands in place of. A cluster's client does not hear of those.
	Overruled []Finding
	// Paths has the mutating paths, then any second calls, then the validating paths.
	Paths []Path
}

// A Finding is one violation, warning, failure or use of an exception.
type Finding struct {
	Path string `json:"path"`
	// Rule is the name from [webhooks.Named] or [webhooks.WarnOnly], if any.
	Rule    string `json:"rule,omitempty"`
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
	// Exception is the name of the ConfigMap, in [Result.Excepted].
	Exception string `json:"exception,omitempty"`
}

// A Path is the part that one path had.
type Path struct {
	Path      string `json:"path"`
	Reinvoked bool   `json:"reinvoked,omitempty"`
	// SkippedBy is empty if the path was called.
	SkippedBy Filter `json:"skippedBy,omitempty"`
	// Condition names the match condition that was false.
	Condition string `json:"condition,omitempty"`
	// Outcome is empty if the path was skipped, unless that is because a match
	// condition failed.
	Outcome webhooks.Outcome `json:"outcome,omitempty"`
	// Failure is the cause of OutcomeFailed. With [Options.StrictNamespaces], it may
	// also say why a cluster might not skip the path.
	Failure string `json:"failure,omitempty"`
	// Ignored says that failurePolicy Ignore lets the failure through.
	Ignored bool `json:"ignored,omitempty"`
}

// A Filter is what keeps a path from being called.
type Filter string

// The filters, in the order in which they are tried.
const (
	// ByEarlierPath means that the request had been denied, or had failed.
	ByEarlierPath       Filter = "earlierPath"
	ByRules             Filter = "rules"
	ByNamespaceSelector Filter = "namespaceSelector"
	ByObjectSelector    Filter = "objectSelector"
	ByMatchCondition    Filter = "matchCondition"
)

// Called reports whether the API server would call path.
func (r *Result) Called(path string) bool {
	for _, p := range r.Paths {
		if p.Path == path && p.SkippedBy == "" {
			return true
		}
	}
	return false
}

// gravity ranks results as check's exit status does: a failure, a denial, a warning, an exception, and none of those.
func (r *Result) gravity() int {
	hasFailed := func(p Path) bool { return p.Failure != "" }
	switch {
	case len(r.Overruled) > 0 || slices.ContainsFunc(r.Paths, hasFailed):
		return 4
	case r.Status != nil:
		return 3
	case len(r.Warnings) > 0:
		return 2
	case len(r.Excepted) > 0:
		return 1
	default:
		return 0
	}
}

func (r *run) objectForResult() *unstructured.Unstructured {
	if r.object == nil || !r.cluster.forCLI.MetadataOnly {
		return r.object.unstructured()
	}
	metadata, _ := r.object.metadata()
	head := &unstructured.Unstructured{}
	head.SetGroupVersionKind(r.object.kind)
	head.SetNamespace(metadata.GetNamespace())
	head.SetName(metadata.GetName())
	head.SetLabels(metadata.GetLabels())
	head.SetAnnotations(metadata.GetAnnotations())
	return head
}

// keepDeniedObject is for finding a violation's field in the manifest, if a patch or a merge may have moved list items.
func (r *run) keepDeniedObject() {
	mayHaveMoved := r.old != nil || r.result.Object != r.result.Sent
	if r.cluster.forCLI.MetadataOnly && r.result.Violations != nil && mayHaveMoved {
		r.result.Object = r.object.unstructured()
	}
}

package cli

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

// A record is the verdict on one object, and one line of -o json.
type record struct {
	File       string           `json:"file,omitempty"`
	Line       int              `json:"line,omitempty"`
	APIVersion string           `json:"apiVersion"`
	Kind       string           `json:"kind"`
	Namespace  string           `json:"namespace"`
	Name       string           `json:"name"`
	Outcome    webhooks.Outcome `json:"outcome"`

	Violations []simulate.Finding `json:"violations,omitempty"`
	Warnings   []simulate.Finding `json:"warnings,omitempty"`
	Failures   []simulate.Finding `json:"failures,omitempty"`
	Paths      []simulate.Path    `json:"paths,omitempty"`
	Diff       string             `json:"diff,omitempty"`

	// problem is set in place of all that, for a file or a resource that cannot be read.
	problem error
}

// recordOf describes what became of object, or else why that is not known.
func (p *report) recordOf(object *unstructured.Unstructured, result *simulate.Result, err error) record {
	r := record{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(),
		Name: cmp.Or(object.GetName(), object.GetGenerateName()), Outcome: webhooks.OutcomeFailed,
	}
	if err != nil {
		r.Failures = []simulate.Finding{{Message: err.Error()}}
		return r
	}
	r.Namespace, r.Outcome, r.Violations, r.Warnings = result.Sent.GetNamespace(), result.Outcome, result.Violations, result.Warnings
	for _, path := range result.Paths {
		failure := simulate.Finding{Path: path.Path, Message: path.Failure}
		if path.Ignored {
			failure.Message += " (a cluster would go on, with failurePolicy Ignore)"
		}
		if path.Failure != "" && !slices.Contains(r.Failures, failure) {
			r.Failures = append(r.Failures, failure)
		}
	}
	// A check that was not performed is no pass, whatever a cluster would make of it.
	if r.Failures != nil && r.Outcome != webhooks.OutcomeDenied {
		r.Outcome = webhooks.OutcomeFailed
	}
	if p.explain {
		r.Paths = result.Paths
	}
	if p.diff && result.Object != result.Sent {
		r.Diff = diff(result.Sent, result.Object)
	}
	return r
}

func (r *record) hasFindings() bool { return len(r.Violations)+len(r.Warnings)+len(r.Failures) > 0 }

package webhooktest

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// A Result is an admission or a denial. Its Want methods end the test if it is
// not as wanted, and return it for chaining.
type Result struct {
	Allowed bool
	// Denial is nil if the request is allowed.
	Denial *metav1.Status
	// Unmatched says that no handler ran.
	Unmatched bool
	// Object is the admitted object, after the patch. It is nil on a denial or a DELETE.
	Object []byte
	// Patch is nil if it holds no operation.
	Patch    []byte
	Warnings []string
	Audit    map[string]string

	t    TB
	path string
}

// String describes the outcome in one line.
func (r *Result) String() string {
	text := "allowed"
	if !r.Allowed {
		text = fmt.Sprintf("denied (%d %s): %s", r.Denial.Code, r.Denial.Reason, r.Denial.Message)
	} else if r.Patch != nil {
		text = fmt.Sprintf("patched: %s", r.Patch)
	}
	if len(r.Warnings) > 0 {
		text += fmt.Sprintf(", with warnings %q", r.Warnings)
	}
	return text
}

// WantAllowed wants an admission by a handler, with or without a patch.
func (r *Result) WantAllowed() *Result {
	r.t.Helper()
	return r.wantHandled().want(r.Allowed, "allowed")
}

// WantUnchanged wants an admission by a handler, without a patch.
func (r *Result) WantUnchanged() *Result {
	r.t.Helper()
	return r.wantHandled().want(r.Allowed && r.Patch == nil, "allowed with no patch")
}

// WantUnmatched wants an admission because no handler matches the review.
func (r *Result) WantUnmatched() *Result {
	r.t.Helper()
	return r.want(r.Allowed && r.Unmatched, "allowed with no handler run")
}

func (r *Result) wantHandled() *Result {
	r.t.Helper()
	if r.Allowed && r.Unmatched {
		r.t.Fatalf("%s: no handler ran, since no route matches the review: "+
			"check its resource, version and operation, or use WantUnmatched", r.path)
	}
	return r
}

// WantDenied wants a denial whose message contains text.
func (r *Result) WantDenied(text string) *Result {
	r.t.Helper()
	found := !r.Allowed && strings.Contains(r.Denial.Message, text)
	return r.want(found, fmt.Sprintf("a denial containing %q", text))
}

// WantWarning wants a warning that contains text.
func (r *Result) WantWarning(text string) *Result {
	r.t.Helper()
	found := slices.ContainsFunc(r.Warnings, func(w string) bool { return strings.Contains(w, text) })
	return r.want(found, fmt.Sprintf("a warning containing %q", text))
}

func (r *Result) want(ok bool, wanted string) *Result {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("%s: want %s, got %s", r.path, wanted, r)
	}
	return r
}

// Admitted returns the object as the API server would go on with it. It ends the
// test if there is none, or if it does not fit T.
func Admitted[T any](r *Result) *T {
	r.t.Helper()
	r.want(r.Object != nil, "an admitted object")
	object := new(T)
	if err := utiljson.Unmarshal(r.Object, object); err != nil {
		r.t.Fatalf("%s: want an admitted object that fits %T, got: %v", r.path, *object, err)
	}
	return object
}

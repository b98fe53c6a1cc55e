package webhooks

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// deny returns the one denial that reports all of found. A lone status is kept.
func (x *exchange) deny(found []*finding) verdict {
	var denial *metav1.Status
	if len(found) == 1 && found[0].status != nil {
		denial = found[0].status.DeepCopy()
		denial.Message = found[0].Error()
	} else {
		denial = combine(byField(found), detailsOf(x.review.Request))
	}
	clipStatus(denial)
	return verdict{denial: denial, findings: found}
}

// combine makes one status of many findings. Field errors give 422, and beside
// those, the first other status gives the code.
func combine(all []*finding, details *metav1.StatusDetails) *metav1.Status {
	denial := &metav1.Status{Status: metav1.StatusFailure, Details: details}
	other := slices.IndexFunc(all, func(f *finding) bool {
		return f.status != nil && f.status.Reason != metav1.StatusReasonInvalid
	})
	if other >= 0 {
		denial.Code = all[other].status.Code
		denial.Reason = all[other].status.Reason
		denial.Message = describe(all, "\n") // of any other status, kubectl shows only the message
		all = slices.DeleteFunc(all, func(f *finding) bool { return f.status != nil })
	} else {
		// Of an Invalid, kubectl shows only the causes, so every finding becomes one.
		denial.Code = http.StatusUnprocessableEntity
		denial.Reason = metav1.StatusReasonInvalid
		denial.Message = invalidMessage(all, details)
	}
	for _, f := range inTurns(all) {
		details.Causes = append(details.Causes, f.realCause())
	}
	return denial
}

// invalidMessage has the form of the API server's own.
func invalidMessage(all []*finding, details *metav1.StatusDetails) string {
	list := describe(all, ", ")
	if len(all) > 1 {
		list = "[" + list + "]"
	}
	kind := schema.GroupKind{Group: details.Group, Kind: details.Kind}
	return fmt.Sprintf("%s %.320q is invalid: %s", kind, details.Name, list)
}

const maxCauses, maxCauseText = 100, 1 << 10

// inTurns puts each rule's first finding in front if there are too many to show,
// so that no rule hides another.
func inTurns(found []*finding) []*finding {
	if len(found) <= maxCauses/4 {
		return found
	}
	var first, rest []*finding
	seen := map[string]bool{}
	for _, f := range found {
		if seen[f.rule] && f.status == nil {
			rest = append(rest, f)
		} else {
			first = append(first, f)
			seen[f.rule] = true
		}
	}
	return append(first, rest...)
}

// describe lists as many findings as a message has room for.
func describe(found []*finding, separator string) string {
	const room = diag.MaxText - 512 // for what goes around the list
	var texts []string
	size := 0
	for i, f := range inTurns(found) {
		text := diag.Clip(f.Error(), max(room/len(found), room/8)-len(separator))
		size += len(text) + len(separator)
		if size > room {
			texts = append(texts, fmt.Sprintf("and %d more", len(found)-i))
			break
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, separator)
}

// clipStatus cuts the texts of status to their limits.
func clipStatus(status *metav1.Status) {
	status.Message = diag.Clip(status.Message, diag.MaxText)
	details := status.Details
	if details == nil {
		return
	}
	details.Name = diag.Clip(details.Name, diag.MaxText) // a mutator sees the name before it is validated
	if left := len(details.Causes) - maxCauses; left > 0 {
		details.Causes = details.Causes[:maxCauses]
		last := &details.Causes[maxCauses-1]
		last.Field = ""
		last.Message = fmt.Sprintf("and %d more", left+1)
	}
	for i := range details.Causes {
		cause := &details.Causes[i]
		cause.Field = diag.Clip(cause.Field, maxCauseText)
		cause.Message = diag.Clip(cause.Message, maxCauseText)
	}
}

func detailsOf(r *admissionv1.AdmissionRequest) *metav1.StatusDetails {
	return &metav1.StatusDetails{Name: objectName(r), Group: r.Kind.Group, Kind: r.Kind.Kind}
}

// objectName also finds a name where the request has none: under generateName
// and deletecollection.
func objectName(r *admissionv1.AdmissionRequest) string {
	if r.Name != "" {
		return r.Name
	}
	names := wire.NamesOf(r)
	return cmp.Or(names.Name, names.GenerateName)
}

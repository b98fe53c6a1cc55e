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

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

// deny returns the one denial that reports all of found. A lone status is kept.
// Field errors give 422, and beside those, the first other status gives the code.
func (x *exchange) deny(found []*finding) verdict {
	v := verdict{findings: found}
	if len(found) == 1 && found[0].status != nil {
		v.denial = found[0].status.DeepCopy()
		v.denial.Message = found[0].Error()
		return v.bounded()
	}
	var all []*finding
	for _, f := range found {
		all = f.appendByField(all)
	}
	details := detailsOf(x.review.Request)
	v.denial = &metav1.Status{Status: metav1.StatusFailure, Code: http.StatusUnprocessableEntity, Reason: metav1.StatusReasonInvalid, Details: details}
	if i := slices.IndexFunc(all, func(f *finding) bool { return f.status != nil && f.status.Reason != metav1.StatusReasonInvalid }); i >= 0 {
		v.denial.Code, v.denial.Reason, v.denial.Message = all[i].status.Code, all[i].status.Reason, describe(all, "; ")
		all = slices.DeleteFunc(all, func(f *finding) bool { return f.status != nil })
	} else if v.denial.Message = describe(all, ", "); len(all) > 1 {
		v.denial.Message = "[" + v.denial.Message + "]"
	}
	if v.denial.Reason == metav1.StatusReasonInvalid {
		v.denial.Message = fmt.Sprintf("%s %.320q is invalid: %s", schema.GroupKind{Group: details.Group, Kind: details.Kind}, details.Name, v.denial.Message)
	}
	for _, f := range inTurns(all) {
		if f.status != nil { // of an Invalid, kubectl shows only the causes
			f = &finding{Label: f.Label, cause: metav1.StatusCause{Message: f.status.Message}}
		}
		details.Causes = append(details.Causes, f.realCause())
	}
	return v.bounded()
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
		if seen[f.Rule] && f.status == nil {
			rest = append(rest, f)
		} else {
			first, seen[f.Rule] = append(first, f), true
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
		if size += len(text) + len(separator); size > room {
			texts = append(texts, fmt.Sprintf("and %d more", len(found)-i))
			break
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, separator)
}

// bounded cuts the text of v's denial, which must be v's own.
func (v verdict) bounded() verdict {
	v.denial.Message = diag.Clip(v.denial.Message, diag.MaxText)
	d := v.denial.Details
	if d == nil {
		return v
	}
	d.Name = diag.Clip(d.Name, diag.MaxText) // a mutator sees it before it is validated
	if n := len(d.Causes); n > maxCauses {
		d.Causes = append(d.Causes[:maxCauses-1], metav1.StatusCause{Type: d.Causes[maxCauses-1].Type, Message: fmt.Sprintf("and %d more", n-maxCauses+1)})
	}
	for i, cause := range d.Causes {
		d.Causes[i].Field, d.Causes[i].Message = diag.Clip(cause.Field, maxCauseText), diag.Clip(cause.Message, maxCauseText)
	}
	return v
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
	raw := r.Object.Raw
	if len(raw) == 0 {
		raw = r.OldObject.Raw
	}
	var object struct {
		Metadata struct {
			Name         string `json:"name"`
			GenerateName string `json:"generateName"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(raw, &object) // a name is a courtesy
	return cmp.Or(object.Metadata.Name, object.Metadata.GenerateName)
}

package webhooks

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// An Exception is one use of what package exceptions keeps.
type Exception struct {
	// Name is that of the ConfigMap.
	Name string
	// Rule is empty if the handlers of a whole path were not called.
	Rule string
}

func (m sharedMux) SetExceptions(e mounts.Exceptions) bool {
	return m.wh.exceptions.CompareAndSwap(nil, &e)
}

func (m sharedMux) Exceptions() mounts.Exceptions {
	if e := m.wh.exceptions.Load(); e != nil {
		return *e
	}
	return nil
}

// applyExceptions takes the handlers of excepted paths out of the chain. It reports
// whether that settles the review, which is then allowed.
func (x *exchange) applyExceptions(ctx context.Context) (settled bool) {
	exceptions := sharedMux{x.wh}.Exceptions()
	if exceptions == nil {
		return false
	}
	request := x.review.Request
	if exceptions.IsWrittenBy(request) {
		return true
	}
	current := exceptions.Current(ctx)
	if current == nil {
		return false
	}
	x.notes.exceptions = current
	if len(x.chain) == 0 {
		return x.noChain != nil && x.notes.excusesPath(x.path, request)
	}
	// In a rollout, a chain may join the handlers of several paths.
	path, excused := "", false
	x.chain = slices.DeleteFunc(x.chain, func(s *step) bool {
		if s.route.Path != path {
			path = s.route.Path
			excused = x.notes.excusesPath(path, request)
		}
		return excused
	})
	return len(x.chain) == 0
}

// excusesPath also reports the use, if there is one.
func (n *notes) excusesPath(path string, request *admissionv1.AdmissionRequest) bool {
	if n.exceptions == nil {
		return false
	}
	exception := n.exceptions.ForPath(path, request)
	if exception != nil {
		n.excuse(exception, request, "", "the handlers of "+path+" were not called")
	}
	return exception != nil
}

// exceptionFor returns nil if the rule is enforced.
func (r *Request[T]) exceptionFor(rule string) *mounts.Exception {
	if r.scope.notes == nil || r.scope.notes.exceptions == nil || r.AdmissionRequest == nil {
		return nil
	}
	return r.scope.notes.exceptions.ForRule(rule, r.AdmissionRequest)
}

// runExcepted runs fn only to say what the exception lets through.
func (r *Request[T]) runExcepted(ctx context.Context, fn func(context.Context, *Request[T]) error, exception *mounts.Exception) {
	var excused string
	switch edited, denial, failure := r.try(ctx, fn); {
	case failure != nil:
		excused = "could not be checked: " + failure.Error()
		diag.WithFailure(r.Logger().WithFields(nil), failure).Error("a rule failed under an exception")
	case denial != nil:
		excused = r.describeWaived(denial)
	case r.scope.mutates && !r.scope.rehearsed && !reflect.DeepEqual(edited, r.New):
		excused = "its edits were dropped"
	default:
		return
	}
	r.scope.notes.excuse(exception, r.AdmissionRequest, r.scope.rule, excused)
}

// excuse tells the requester, the audit log, the log and middleware that an exception was used.
// What was excused comes last in the warning, since the API server may cut a long one.
func (n *notes) excuse(exception *mounts.Exception, request *admissionv1.AdmissionRequest, rule, excused string) {
	until := exception.Until.UTC().Format(time.RFC3339)
	text := fmt.Sprintf("allowed by %s until %s (%s): %s", exception.Name, until, diag.Clip(exception.Reason, 256), excused)
	n.add(subjectOf(request)+label{rule: rule}.quote(""), Warning{Rule: rule, Message: text, Exception: exception.Name})
	n.audit("exception."+rule, text)

	use := Exception{Name: exception.Name, Rule: rule}
	n.edit(func(t *takenNotes) {
		if !slices.Contains(t.excepted, use) {
			t.excepted = append(t.excepted, use)
		}
	})
	fields := logrus.Fields{"exception": exception.Name, "until": until}
	if rule != "" {
		fields["rule"] = rule
	}
	n.logs.LogFor(request).WithFields(fields).Info("an exception applies")
}

package webhooks

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/fieldvalue"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
)

// OnlyNewViolations returns a rule that lets an update keep what is wrong with the
// stored object already. It suits functions that judge r.New alone.
//
// If fn denies an UPDATE, it runs again with the stored object as New. An error
// that both runs return becomes a warning if it is old, and all others deny:
//
//   - An error of a field.ErrorList, from ToAggregate or apierrors.NewInvalid, is old
//     if its field has the same value in both objects. The list must be complete.
//   - Any other error may have ended fn ahead of a new violation. It is old only if
//     the update also leaves the labels, the annotations and all outside the metadata alone.
//
// The second run is a dry run, whose warnings, annotations and log lines reach
// nobody. If it fails, the denial stands.
func OnlyNewViolations[T any](fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	if fn == nil {
		panic(mistake("OnlyNewViolations: the function is nil; pass one"))
	}
	return func(ctx context.Context, r *Request[T]) error {
		err, s := fn(ctx, r), scope.Of(r)
		if err == nil || r.New == nil || r.Old == nil || s.PartialOld || isFailure(ctx, err) {
			return err
		}
		stored := r.ofStoredObject()
		storedErr := contained(ctx, fn, stored)
		if storedErr == nil {
			return err
		}
		if isFailure(ctx, storedErr) {
			diag.WithFailure(r.Logger().WithFields(nil), storedErr).Error("a rule failed on the stored object, so every violation counts as new")
			return err
		}
		had := map[identity]int{}
		for _, f := range findingsOf(s.Mark(storedErr), forbidden) {
			had[f.identity()]++
		}
		values := fieldvalue.Compare(stored.New, r.New)
		var old []*finding
		var added []error
		for _, f := range findingsOf(s.Mark(err), forbidden) {
			if had[f.identity()]--; had[f.identity()] >= 0 && f.isUntouched(values) {
				old = append(old, f)
			} else {
				added = append(added, f)
			}
		}
		if len(old) == 0 {
			return err
		}
		r.letThrough(old)
		return errors.Join(added...)
	}
}

func (f *finding) isUntouched(values *fieldvalue.Pair) bool {
	// What is forbidden is there, so if it is not, the path is not exact.
	return (f.listed || values.SameAt("", true)) && values.SameAt(f.cause.Field, f.cause.Type != metav1.CauseTypeForbidden)
}

type identity struct {
	rule  string
	cause metav1.StatusCause
}

func (f *finding) identity() identity {
	if f.status != nil {
		return identity{f.Rule, metav1.StatusCause{Message: f.status.Message}}
	}
	return identity{f.Rule, f.cause}
}

// ofStoredObject returns a dry run of an update that changes nothing.
func (r *Request[T]) ofStoredObject() *Request[T] {
	stored := &Request[T]{AdmissionRequest: &admissionv1.AdmissionRequest{}, New: r.Old, Old: r.Old}
	if r.AdmissionRequest != nil {
		stored.AdmissionRequest = r.DeepCopy()
	}
	stored.Object, stored.DryRun = *stored.OldObject.DeepCopy(), new(true)
	if copied, ok := clone.Of(r.Old); ok {
		stored.New = copied.(*T)
	}
	*scope.Of(stored) = scope.Scope{Notes: &scope.Notes{Logs: unheard{}}, Label: scope.Of(r).Label}
	return stored
}

type unheard struct{}

func (unheard) LogFor(*admissionv1.AdmissionRequest) *logrus.Entry {
	return logrus.NewEntry(&logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel, Formatter: &logrus.TextFormatter{}})
}

// letThrough reports old violations, with one warning for each rule.
func (r *Request[T]) letThrough(old []*finding) {
	s := scope.Of(r)
	s.Waived = true
	for len(old) > 0 {
		label := old[0].Label
		var own []*finding
		old = slices.DeleteFunc(old, func(f *finding) bool {
			if f.Rule == label.Rule {
				own = append(own, f)
			}
			return f.Rule == label.Rule
		})
		s.Notes.Warn(label.Rule, subjectOf(r.AdmissionRequest)+label.Quote(""), describe(withoutRule(label.Rule, own), "; ")+" (allowed, as it is not new)")
		s.Notes.Edit(func(t *scope.Taken) { t.Ratcheted = append(t.Ratcheted, label.Rule) })
		r.Logger().WithField("rule", label.Rule).Info("an old violation was let through")
	}
}

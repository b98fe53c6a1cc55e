package webhooks

import (
	"cmp"
	"context"
	"errors"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/fieldvalue"
)

// OnlyNewViolations returns a rule that lets an update keep what is wrong with the
// stored object already. It suits functions that judge r.New alone.
//
// If fn denies an UPDATE, it runs again with the stored object as New. An error
// that both runs return becomes a warning if it is old, and all others deny:
//
//   - An error of a field.ErrorList, from ToAggregate or apierrors.NewInvalid, is old
//     if its field has the same value in both objects. A list item is followed by its
//     key, such as a container's name. The list of errors must be complete.
//   - Any other error may have ended fn ahead of a new violation. It is old only if
//     the update also leaves the labels, the annotations and all outside the metadata alone.
//     So is an error whose path leads to no field of T.
//
// The second run is a dry run, whose warnings, annotations and log lines reach
// nobody. If it fails, the denial stands.
//
// If the request is [Request.Copied], every violation is old. In a mutator, the edits
// of fn count only if it returns nil.
func OnlyNewViolations[T any](fn func(context.Context, *Request[T]) error) func(context.Context, *Request[T]) error {
	if fn == nil {
		panic(mistake("OnlyNewViolations: the function is nil; pass one"))
	}
	return func(ctx context.Context, r *Request[T]) error {
		hasOld := r.Old != nil && !r.PartialOld
		if r.New == nil || !hasOld && !r.Copied {
			return fn(ctx, r)
		}
		unedited := r.New
		if r.scope.mutates {
			unedited = r.copyObject(r.New)
		}
		err := fn(ctx, r)
		if err == nil || isFailure(ctx, err) {
			return err
		}

		old := findingsOf(r.scope.mark(err), forbidden)
		var added []error
		if !r.Copied {
			old, added = separateOld(ctx, fn, r, old)
		}
		if len(old) == 0 {
			return err
		}
		r.setNew(unedited)
		r.letThrough(old)
		return errors.Join(added...)
	}
}

// separateOld runs fn on the stored object, to tell which of its findings are old.
func separateOld[T any](ctx context.Context, fn func(context.Context, *Request[T]) error, r *Request[T], found []*finding) (old []*finding, added []error) {
	stored := r.ofStoredObject()
	storedErr := contained(ctx, fn, stored)
	if storedErr == nil {
		return nil, nil
	}
	if isFailure(ctx, storedErr) {
		entry := diag.WithFailure(r.Logger().WithFields(nil), storedErr)
		entry.Error("a rule failed on the stored object, so every violation counts as new")
		return nil, nil
	}
	had := map[identity]int{}
	for _, f := range findingsOf(r.scope.mark(storedErr), forbidden) {
		had[f.identityBelow(r.scope.root)]++
	}

	update := fieldvalue.Compare(stored.New, r.New)
	for _, f := range found {
		id := f.identityBelow(r.scope.root)
		// A Forbidden error is about a field that is set. If its path finds nothing, the
		// path is imprecise, and cannot show that the field is unchanged.
		mayBeAbsent := id.cause.Type != metav1.CauseTypeForbidden
		oldPath, kept := update.Keeps(id.cause.Field, mayBeAbsent)
		id.cause.Field = oldPath
		if kept && had[id] > 0 && (f.listed || update.KeepsContent()) {
			had[id]--
			old = append(old, f)
		} else {
			added = append(added, f)
		}
	}
	return old, added
}

// An identity is what two findings share if they report the same violation.
type identity struct {
	rule  string
	cause metav1.StatusCause
}

// identityBelow names the field from root down, as the objects of the request start there.
func (f *finding) identityBelow(root string) identity {
	if f.status != nil {
		return identity{f.rule, metav1.StatusCause{Message: f.status.Message}}
	}
	cause := f.cause
	below := strings.TrimPrefix(f.pathOf(cause.Field), root)
	cause.Field = strings.TrimPrefix(below, ".")
	return identity{f.rule, cause}
}

// ofStoredObject returns a dry run of an update that changes nothing.
func (r *Request[T]) ofStoredObject() *Request[T] {
	request := cmp.Or(r.DeepCopy(), &admissionv1.AdmissionRequest{})
	request.Object = *request.OldObject.DeepCopy()
	request.DryRun = new(true)
	stored := &Request[T]{AdmissionRequest: request, New: r.copyObject(r.Old), Old: r.Old, scope: r.scope}
	stored.scope.notes = r.scope.notes.silenced()
	return stored
}

// letThrough reports old violations, with one warning for each rule.
func (r *Request[T]) letThrough(old []*finding) {
	var rules []string
	byRule := map[string][]*finding{}
	for _, f := range old {
		if byRule[f.rule] == nil {
			rules = append(rules, f.rule)
		}
		byRule[f.rule] = append(byRule[f.rule], f)
	}
	for _, rule := range rules {
		r.warnAs(rule, describeWithout(rule, byRule[rule])+" (allowed, as it is not new)")
		r.scope.notes.edit(func(t *takenNotes) { t.ratcheted = append(t.ratcheted, rule) })
		r.Logger().WithField("rule", rule).Info("an old violation was let through")
	}
}

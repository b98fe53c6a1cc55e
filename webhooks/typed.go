package webhooks

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks/internal/bridge"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
)

// Validate appends fn to the chain of r's path and makes that path validating.
// fn denies by returning an error, and what it does to its request reaches
// nobody else.
//
// T is an API type, a struct with only the fields that fn needs,
// unstructured.Unstructured or map[string]any. It needs no scheme or methods.
//
// remove takes fn out of the chain; reviews that have begun still call it.
// Validate panics on a mistake, such as a nil fn, a field of T without a json tag,
// or a path that has mutators.
func Validate[T any](wh *WebHook, r Route, fn func(context.Context, *Request[T]) error) (remove func()) {
	return wh.register(newTypedStep(r, fn), Validating)
}

// Mutate is like [Validate], but makes the path mutating, and fn may edit r.New.
// The patch holds just those edits: whatever T lacks or fn leaves alone stays as
// it arrived.
//
// A DELETE has nothing to edit, so naming it panics, and [Any] leaves it out.
func Mutate[T any](wh *WebHook, r Route, fn func(context.Context, *Request[T]) error) (remove func()) {
	if slices.Contains(r.Operations, admissionv1.Delete) {
		panic(mistake("Mutate on %q: a DELETE has no object to change; use Validate for it, on another path", r.Path))
	}
	if slices.Contains(r.Operations, Any) {
		r.checkOperations()
		r.Operations = []admissionv1.Operation{admissionv1.Create, admissionv1.Update, admissionv1.Connect}
	}
	s := newTypedStep(r, fn)
	s.mutates = true
	return wh.register(s, Mutating)
}

func newTypedStep[T any](r Route, fn func(context.Context, *Request[T]) error) *step {
	if fn == nil {
		panic(mistake("the handler for %q is nil; pass a function", r.Path))
	}
	if describe, ok := any(fn).(func(context.Context, *Request[bridge.Handler]) error); ok {
		return newBridgedStep(r, describe)
	}
	t := reflect.TypeFor[T]()
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map && (t.Kind() != reflect.Interface || t.NumMethod() > 0) {
		panic(mistake("the handler for %q takes a Request[%s]; use a struct or a map, such as Request[corev1.Pod]", r.Path, t))
	}
	if field := codec.Untagged(t); field != nil {
		panic(mistake("the handler for %q: keys are case sensitive, so %s would stay empty; give every field a tag that names its key, "+
			"such as `json:\"metadata\"`, or `json:\"-\"` if it has none", r.Path, strings.Join(field, ".")))
	}
	r.checkResource()
	s := &step{route: r.clone(), objectType: codec.TypeFor[T]()}
	checkKindOfRoute(r, s.objectType)
	s.call = func(ctx context.Context, in bridge.Input) (any, error) {
		request := &Request[T]{AdmissionRequest: in.Request}
		*scope.Of(request) = in.Scope
		request.New, _ = in.New.(*T)
		request.Old, _ = in.Old.(*T)
		err := fn(ctx, request)
		switch {
		case err != nil || !s.mutates || scope.Of(request).Waived:
			return nil, err
		case request.New == nil:
			return nil, Failure(errors.New("a mutator set New to nil: return an error to deny"))
		}
		return request.New, nil
	}
	return s
}

// runTyped runs one typed handler on its objects. rest is the chain after it.
func (x *exchange) runTyped(ctx context.Context, s *step, rest []*step) (err error) {
	request := x.review.Request
	if err := s.checkKind(request); err != nil {
		return err
	}
	hasNew, hasOld := request.Operation != admissionv1.Delete, request.Operation == admissionv1.Update || request.Operation == admissionv1.Delete
	if hasOld && len(request.OldObject.Raw) == 0 {
		return apierrors.NewBadRequest("the review has no oldObject, which " + string(request.Operation) + " needs")
	}
	if hasNew && len(request.Object.Raw) == 0 {
		return apierrors.NewBadRequest("the review has no object, which " + string(request.Operation) + " needs")
	}
	neededAgain := slices.ContainsFunc(rest, func(later *step) bool { return later.objectType == s.objectType })

	in := bridge.Input{Scope: scope.Scope{Notes: x.notes}}
	if m := x.misfits[s.objectType]; m.judged {
		return m.verdict
	}
	if hasNew {
		if in.New, err = x.takeNew(s, neededAgain); err != nil {
			return x.judgeMisfit(s.objectType, err)
		}
	}
	if hasOld {
		var unread error
		if in.Old, unread = x.takeOld(s.objectType, neededAgain); in.Old == nil {
			return misfitDenial("cannot read the stored object, so repair it first: ", unread)
		}
		if in.Scope.PartialOld = unread != nil; unread != nil {
			defer x.denyOnPanic(&err, unread)
		}
	}
	in.Request = x.copyRequest(x.object.Bytes())
	edited, err := s.call(ctx, in)
	if edited == nil {
		return err
	}
	return x.keepEdits(s, edited, neededAgain)
}

package webhooks

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/perreview"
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
// or a path that has mutators. It does not look for tags inside nested types that have
// a generated DeepCopyInto, or inside types with their own UnmarshalJSON.
//
// # An API type is only for its own kind
//
// An object of another kind would decode as an empty one, and pass every check. So:
//
//   - A type from k8s.io/api is for its group, version and kind.
//   - A runtime.Object in a package that is named like a version, such as v2.Widget, is
//     for that version, and the kind that has the type's name.
//   - Any other runtime.Object is for anything but a Scale.
//   - Unstructured, PartialObjectMetadata and all other types are for anything.
//
// If r is for another group or version than T, or for scale, Validate panics. Any other
// mismatch fails the review. To read another kind on purpose, declare a type of your
// own: type view v2.Widget.
//
// # Objects that do not fit
//
// An object that is missing or cannot be decoded as T is denied with 400, and fn does
// not run. If it is stored already, an update that only removes finalizers is allowed,
// and fn gets an update that repairs it, with [Request.PartialOld] set. If fn panics on
// that incomplete Old, the update is denied.
func Validate[T any](wh *WebHook, r Route, fn func(context.Context, *Request[T]) error) (remove func()) {
	return wh.registerTyped(newTypedStep(r, fn), Validating)
}

// An input is a Request without its type parameter.
type input struct {
	request *admissionv1.AdmissionRequest
	// new and old point to the handler's type, or are nil.
	new, old   any
	partialOld bool
	scope      scope
}

func newRequest[T any](in input, object, old *T) *Request[T] {
	return &Request[T]{AdmissionRequest: in.request, New: object, Old: old, PartialOld: in.partialOld, scope: in.scope}
}

func newTypedStep[T any](r Route, fn func(context.Context, *Request[T]) error) *step {
	if fn == nil {
		panic(mistake("the handler for %q is nil; pass a function", r.Path))
	}
	checkGoType(r.Path, reflect.TypeFor[T]())
	r.checkResource()
	s := &step{route: r.clone(), objectType: codec.TypeFor[T](), goForm: r.WriteGoForm, onlyReads: perreview.IsReadOnly[T]()}
	checkKindOfRoute(r, s.objectType)
	s.call = func(ctx context.Context, in input) (any, error) {
		object, _ := in.new.(*T)
		old, _ := in.old.(*T)
		request := newRequest(in, object, old)
		err := fn(ctx, request)
		if request.New == nil {
			return nil, err
		}
		return request.New, err
	}
	return s
}

func checkGoType(path string, t reflect.Type) {
	isAny := t.Kind() == reflect.Interface && t.NumMethod() == 0
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map && !isAny {
		panic(mistake("the handler for %q takes a Request[%s]; use a struct or a map, such as Request[corev1.Pod]", path, t))
	}
	if field := codec.Untagged(t); field != nil {
		panic(mistake("the handler for %q: keys are case sensitive, so %s would stay empty; "+
			"give every field a tag that names its key, such as `json:\"metadata\"`, or `json:\"-\"` if it has none",
			path, strings.Join(field, ".")))
	}
}

func (wh *WebHook) registerTyped(s *step, pathType Type) (remove func()) {
	if s.goForm && pathType == Validating {
		panic(mistake("the handler for %q is a validator, which writes nothing; leave WriteGoForm out", s.route.Path))
	}
	if pathType == Mutating {
		s.mutates = true
		s.route.Operations = s.route.mutableOperations()
	}
	return wh.register(s, pathType)
}

// runTyped runs one typed handler on its objects. rest is the chain after it.
func (x *exchange) runTyped(ctx context.Context, s *step, rest []*step) (err error) {
	request := x.review.Request
	if err := s.checkKind(request); err != nil {
		return err
	}
	if err := checkHasObjects(request); err != nil {
		return err
	}
	switch m := x.misfits[s.objectType]; {
	case m.judged:
		return m.verdict
	case m.tooLarge != nil:
		return x.judgeMisfit(s.objectType, m.tooLarge)
	}
	neededAgain := !s.onlyReads && slices.ContainsFunc(rest, func(later *step) bool { return later.objectType == s.objectType })

	in := input{scope: scope{notes: x.notes, objectType: s.objectType, mutates: s.mutates}}
	if hasNew(request) {
		in.new, err = x.takeNew(s, neededAgain)
		if err != nil {
			return x.judgeMisfit(s.objectType, err)
		}
	}
	if hasOld(request) {
		var unread error
		in.old, unread = x.takeOld(s.objectType, neededAgain)
		if in.old == nil {
			return misfitDenial("cannot read the stored object, so repair it first: ", unread)
		}
		if unread != nil {
			in.partialOld = true
			defer x.denyOnPanic(&err, unread)
		}
	}
	in.request = x.copyRequest(x.object.Bytes())
	if err := x.body.Unpin(); err != nil {
		return Failure(err)
	}

	edited, err := s.call(ctx, in)
	if err != nil || !s.mutates {
		return err
	}
	if edited == nil {
		return Failure(errors.New("a mutator set New to nil, or to another type: return an error to deny"))
	}
	return x.keepEdits(s, edited, neededAgain)
}

func hasNew(r *admissionv1.AdmissionRequest) bool { return r.Operation != admissionv1.Delete }

func hasOld(r *admissionv1.AdmissionRequest) bool {
	return r.Operation == admissionv1.Update || r.Operation == admissionv1.Delete
}

func checkHasObjects(r *admissionv1.AdmissionRequest) error {
	if hasOld(r) && len(r.OldObject.Raw) == 0 {
		return apierrors.NewBadRequest("the review has no oldObject, which " + string(r.Operation) + " needs")
	}
	if hasNew(r) && len(r.Object.Raw) == 0 {
		return apierrors.NewBadRequest("the review has no object, which " + string(r.Operation) + " needs")
	}
	return nil
}

package controllerruntime

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/hookmux/hookmux/webhooks"
)

// Default serves d at kubebuilder's path, such as /mutate-batch-example-com-v1-job.
// What is stored is what controller-runtime would store, except that unknown fields
// stay on their list items. A DELETE passes, having nothing to edit.
//
// T is a pointer to a type of the scheme, which gives the kind and the version. A
// review of any other is denied. For a CustomDefaulter, use [NewWebhookManagedBy].
func Default[T runtime.Object](wh *webhooks.WebHook, scheme *runtime.Scheme, d admission.Defaulter[T]) error {
	return registerFor[T](wh, scheme, defaulting(d))
}

// Validate is like [Default] for a validator, whose path is such as
// /validate-batch-example-com-v1-job.
func Validate[T runtime.Object](wh *webhooks.WebHook, scheme *runtime.Scheme, v admission.Validator[T]) error {
	return registerFor[T](wh, scheme, validating(v))
}

type request = webhooks.Request[runtime.Object]

// A hook is a defaulter or a validator, without its type parameter.
type hook struct {
	mutates     bool
	handlerType reflect.Type
	call        func(context.Context, *request) (admission.Warnings, error)
	logging     logging
}

// defaulting returns nil for a nil d.
func defaulting[T runtime.Object](d admission.Defaulter[T]) *hook {
	if d == nil {
		return nil
	}
	call := func(ctx context.Context, r *request) (admission.Warnings, error) {
		return nil, d.Default(ctx, (*r.New).(T))
	}
	return &hook{mutates: true, handlerType: reflect.TypeOf(d), call: call, logging: defaultLogging()}
}

// validating returns nil for a nil v.
func validating[T runtime.Object](v admission.Validator[T]) *hook {
	if v == nil {
		return nil
	}
	call := func(ctx context.Context, r *request) (admission.Warnings, error) {
		switch r.Operation {
		case admissionv1.Create:
			return v.ValidateCreate(ctx, (*r.New).(T))
		case admissionv1.Update:
			return v.ValidateUpdate(ctx, (*r.Old).(T), (*r.New).(T))
		default:
			return v.ValidateDelete(ctx, (*r.Old).(T))
		}
	}
	return &hook{handlerType: reflect.TypeOf(v), call: call, logging: defaultLogging()}
}

func registerFor[T runtime.Object](wh *webhooks.WebHook, scheme *runtime.Scheme, h *hook) error {
	t := reflect.TypeFor[T]()
	switch {
	case wh == nil || scheme == nil || h == nil:
		return errors.Errorf("register a handler for %s: an argument is nil; "+
			"pass a WebHook, a scheme and a handler", t)
	case t.Kind() != reflect.Pointer:
		return errors.Errorf("register a handler for %s: that is no one kind; "+
			"use NewWebhookManagedBy, which takes an object", t)
	}
	s, err := subjectOf(reflect.New(t.Elem()).Interface().(runtime.Object), scheme)
	if err != nil {
		return err
	}
	return h.register(wh, s, h.path(s.kind))
}

// A subject is what a hook is for.
type subject struct {
	kind   schema.GroupVersionKind
	goType reflect.Type
}

func subjectOf(object runtime.Object, scheme *runtime.Scheme) (subject, error) {
	if v := reflect.ValueOf(object); v.Kind() != reflect.Pointer || v.IsNil() {
		return subject{}, errors.Errorf("find the kind of %T: "+
			"pass a pointer to an empty object, such as &corev1.Pod{}", object)
	}
	kind, err := apiutil.GVKForObject(object, scheme)
	if err != nil {
		return subject{}, errors.Wrapf(err, "find the kind of %T (add its API group to the scheme first, "+
			"or give NewWebhookManagedBy an object that names its kind)", object)
	}
	return subject{kind, reflect.TypeOf(object).Elem()}, nil
}

// path returns the path that kubebuilder writes into its markers.
func (h *hook) path(kind schema.GroupVersionKind) string {
	verb := "validate"
	if h.mutates {
		verb = "mutate"
	}
	group := strings.ReplaceAll(kind.Group, ".", "-")
	return fmt.Sprintf("/%s-%s-%s-%s", verb, group, kind.Version, strings.ToLower(kind.Kind))
}

func (h *hook) register(wh *webhooks.WebHook, s subject, path string) error {
	handler := webhooks.KindHandler{
		Path: path,
		Type: webhooks.Validating,
		Kind: s.kind,
		// A Validator has no method for CONNECT, which therefore passes.
		Operations: []admissionv1.Operation{admissionv1.Create, admissionv1.Update, admissionv1.Delete},
		Object:     reflect.New(s.goType).Interface().(runtime.Object),
		Handle:     h.answer,
	}
	if h.mutates {
		handler.Type = webhooks.Mutating
		handler.Operations = []admissionv1.Operation{webhooks.Any}
		handler.WriteGoForm = true
	}
	return mistakeIn(func() { wh.AddKindHandler(handler) })
}

// mistakeIn returns the panic of a registration as the error that an operator's
// setup functions expect.
func mistakeIn(register func()) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = errors.Errorf("%v", value)
		}
	}()
	register()
	return nil
}

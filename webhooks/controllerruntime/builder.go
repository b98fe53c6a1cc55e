package controllerruntime

import (
	"cmp"
	"net/http"
	"net/url"
	"path"
	"slices"
	"sync"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/conversion"
)

const conversionPath = "/convert"

// A Builder registers the webhooks of one kind with a manager. Its methods are those
// of controller-runtime's builder. It lacks the ones that have no counterpart, so
// that code which relies on them does not compile.
type Builder[T runtime.Object] struct {
	mgr                          manager.Manager
	object                       T
	defaulters, validators       []*hook
	defaulterPath, validatorPath string
}

// NewWebhookManagedBy takes the place of ctrl.NewWebhookManagedBy. The manager may
// have a [Server], or controller-runtime's, as in an envtest suite.
func NewWebhookManagedBy[T runtime.Object](mgr manager.Manager, object T) *Builder[T] {
	return &Builder[T]{mgr: mgr, object: object}
}

// WithDefaulter serves d, as [Default] does.
func (b *Builder[T]) WithDefaulter(d admission.Defaulter[T]) *Builder[T] {
	b.defaulters = append(b.defaulters, defaulting(d))
	return b
}

// WithValidator serves v, as [Validate] does.
func (b *Builder[T]) WithValidator(v admission.Validator[T]) *Builder[T] {
	b.validators = append(b.validators, validating(v))
	return b
}

// WithCustomDefaulter is WithDefaulter for a defaulter that takes a runtime.Object.
func (b *Builder[T]) WithCustomDefaulter(d admission.Defaulter[runtime.Object]) *Builder[T] {
	b.defaulters = append(b.defaulters, defaulting(d))
	return b
}

// WithCustomValidator is WithValidator for a validator that takes a runtime.Object.
func (b *Builder[T]) WithCustomValidator(v admission.Validator[runtime.Object]) *Builder[T] {
	b.validators = append(b.validators, validating(v))
	return b
}

// WithDefaulterCustomPath serves the defaulter at path, in place of kubebuilder's.
func (b *Builder[T]) WithDefaulterCustomPath(path string) *Builder[T] {
	b.defaulterPath = path
	return b
}

// WithValidatorCustomPath serves the validator at path, in place of kubebuilder's.
func (b *Builder[T]) WithValidatorCustomPath(path string) *Builder[T] {
	b.validatorPath = path
	return b
}

// Complete registers the handlers. A second defaulter or validator is an error, and
// so is a path that is served already, since one of the two would never run.
//
// If the kind has a Hub, Complete also serves /convert for the whole scheme, unless
// something else does. It sets a [Server] up with the manager, if nothing else has.
func (b *Builder[T]) Complete() error {
	s, err := subjectOf(b.object, b.mgr.GetScheme())
	if err != nil {
		return err
	}
	if server, ok := b.mgr.GetWebhookServer().(*Server); ok {
		if err := server.SetupWithManager(b.mgr); err != nil {
			return err
		}
	}
	if err := serveHook(b.mgr, s, b.defaulters, b.defaulterPath); err != nil {
		return err
	}
	if err := serveHook(b.mgr, s, b.validators, b.validatorPath); err != nil {
		return err
	}
	return serveConversion(b.mgr, b.object)
}

func serveHook(mgr manager.Manager, s subject, given []*hook, customPath string) error {
	if given = slices.DeleteFunc(given, func(h *hook) bool { return h == nil }); len(given) == 0 {
		return nil
	}
	at := cmp.Or(customPath, given[0].path(s.kind))
	switch {
	case len(given) > 1: // controller-runtime would run only the last
		return errors.Errorf("serve %s at %s: the builder has %d handlers for it; keep one, and have it call the others", s.kind.Kind, at, len(given))
	case path.Clean("/"+at) != at:
		return errors.Errorf("serve %s at %q: write the path as %q", s.kind.Kind, at, path.Clean("/"+at))
	case isServed(mgr.GetWebhookServer(), at):
		return errors.Errorf("serve %s at %s: the path has a handler already; register each webhook once, with one of the two builders", s.kind.Kind, at)
	}
	wh, err := webHookAt(mgr, at)
	if err != nil {
		return err
	}
	return given[0].register(wh, s, at)
}

// webHookAt returns the WebHook that the manager's server calls for path.
func webHookAt(mgr manager.Manager, path string) (*webhooks.WebHook, error) {
	if server, ok := mgr.GetWebhookServer().(*Server); ok {
		return server.WebHook(), nil
	}
	t, err := telemetryOf(mgr)
	if err != nil {
		return nil, err
	}
	wh := webhooks.NewWebHook(nil)
	t.observeWebHook(wh)
	return wh, mistakeIn(func() {
		mgr.GetWebhookServer().Register(path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			wh.ServeHTTP(w, r.WithContext(log.IntoContext(r.Context(), mgr.GetLogger())))
		}))
	})
}

func isServed(server webhook.Server, path string) bool {
	if server.WebhookMux() == nil { // controller-runtime's has none before the first handler
		return false
	}
	_, pattern := server.WebhookMux().Handler(&http.Request{URL: &url.URL{Path: path}})
	return pattern == path
}

func serveConversion(mgr manager.Manager, object runtime.Object) error {
	convertible, err := ctrlconversion.IsConvertible(mgr.GetScheme(), object)
	if err != nil || !convertible || isServed(mgr.GetWebhookServer(), conversionPath) {
		return errors.Wrapf(err, "check the conversions of %T", object)
	}
	t, err := telemetryOf(mgr)
	if err != nil {
		return err
	}
	// The first request comes after every builder, moved or not, has had its say.
	converter := sync.OnceValue(func() http.Handler { return newConverter(mgr, t) })
	mgr.GetWebhookServer().Register(conversionPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		converter().ServeHTTP(w, r)
	}))
	return nil
}

// newConverter returns controller-runtime's handler if a kind has a Converter, which
// only that can run.
func newConverter(mgr manager.Manager, t *telemetry) http.Handler {
	for kind := range mgr.GetScheme().AllKnownTypes() {
		if _, ok := mgr.GetConverterRegistry().GetConverter(kind.GroupKind()); ok {
			return ctrlconversion.NewWebhookHandler(mgr.GetScheme(), mgr.GetConverterRegistry())
		}
	}
	h := &conversion.Handler{}
	t.observeConversions(h)
	// Each builder has checked its own kind. The rest may be other operators' types.
	if err := Convert(h, mgr.GetScheme()); err != nil {
		t.logger.WithError(err).Debug("some kinds of the scheme cannot be converted")
	}
	return h
}

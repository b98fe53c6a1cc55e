package controllerruntime

import (
	"cmp"
	"context"
	"net/http"
	"path"

	"github.com/go-logr/logr"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/hookmux/hookmux/webhooks"
)

// A Builder registers the webhooks of one kind with a manager. Its methods are those
// of controller-runtime's builder. It lacks the ones that have no counterpart, so
// that code which relies on them does not compile:
//
//   - DefaulterRemoveUnknownOrOmitableFields. Drop it, if the CRD's schema prunes what you want
//     gone. Explicit zeros then stay, and an object that the defaulter leaves alone gets no patch.
//   - WithCustomPath. Call [Builder.WithDefaulterCustomPath] or [Builder.WithValidatorCustomPath].
//   - RecoverPanic. Drop it. A panic is a denial, and never ends the connection.
type Builder[T runtime.Object] struct {
	mgr                  manager.Manager
	object               T
	defaulter, validator slot
	newConverter         func(*runtime.Scheme) (ctrlconversion.Converter, error)
	logConstructor       func(logr.Logger, *admission.Request) logr.Logger
	contextFunc          func(context.Context, *http.Request) context.Context
}

// A slot is what a Builder was given for one path. More than one hook is a mistake.
type slot struct {
	hooks      []*hook
	customPath string
}

func (s *slot) add(h *hook) {
	if h != nil {
		s.hooks = append(s.hooks, h)
	}
}

// NewWebhookManagedBy takes the place of ctrl.NewWebhookManagedBy. The manager may
// have a [Server], or controller-runtime's, as in an envtest suite.
func NewWebhookManagedBy[T runtime.Object](mgr manager.Manager, object T) *Builder[T] {
	return &Builder[T]{mgr: mgr, object: object}
}

// WithDefaulter serves d, as [Default] does.
func (b *Builder[T]) WithDefaulter(d admission.Defaulter[T]) *Builder[T] {
	b.defaulter.add(defaulting(d))
	return b
}

// WithValidator serves v, as [Validate] does.
func (b *Builder[T]) WithValidator(v admission.Validator[T]) *Builder[T] {
	b.validator.add(validating(v))
	return b
}

// WithCustomDefaulter is WithDefaulter for a defaulter that takes a runtime.Object.
func (b *Builder[T]) WithCustomDefaulter(d admission.Defaulter[runtime.Object]) *Builder[T] {
	b.defaulter.add(defaulting(d))
	return b
}

// WithCustomValidator is WithValidator for a validator that takes a runtime.Object.
func (b *Builder[T]) WithCustomValidator(v admission.Validator[runtime.Object]) *Builder[T] {
	b.validator.add(validating(v))
	return b
}

// WithDefaulterCustomPath serves the defaulter at path, in place of kubebuilder's.
func (b *Builder[T]) WithDefaulterCustomPath(path string) *Builder[T] {
	b.defaulter.customPath = path
	return b
}

// WithValidatorCustomPath serves the validator at path, in place of kubebuilder's.
func (b *Builder[T]) WithValidatorCustomPath(path string) *Builder[T] {
	b.validator.customPath = path
	return b
}

// WithConverter converts the kind with the Converter that construct returns, in place
// of any Hub and Convertible methods. Complete calls construct.
func (b *Builder[T]) WithConverter(construct func(*runtime.Scheme) (ctrlconversion.Converter, error)) *Builder[T] {
	b.newConverter = construct
	return b
}

// WithLogConstructor has construct make the logger that the defaulter and the validator get
// from log.FromContext. It is called at most once in a review, when the handler first asks.
func (b *Builder[T]) WithLogConstructor(construct func(logr.Logger, *admission.Request) logr.Logger) *Builder[T] {
	b.logConstructor = construct
	return b
}

// WithContextFunc has fn make the context of each review for the defaulter and the
// validator. It is called before the request's body is read.
func (b *Builder[T]) WithContextFunc(fn func(context.Context, *http.Request) context.Context) *Builder[T] {
	b.contextFunc = fn
	return b
}

// Complete registers the handlers, before the manager starts or after. They count in
// controller-runtime's metrics of webhooks, and in hookmux's. Only the former tell of a panic.
//
// A setup may run twice: if the path has a handler of the same Go type for the same kind,
// that one stays, and Complete logs this. Any other handler at the path is an error, since
// one of the two would never run. So is a second defaulter or validator in one Builder,
// and a Builder that has nothing to register.
//
// If the kind has a Hub or a Converter, Complete also serves /convert for the whole scheme,
// unless something else does. It sets a [Server] up with the manager, if nothing else has.
func (b *Builder[T]) Complete() error {
	s, err := subjectOf(b.object, b.mgr.GetScheme())
	if err != nil {
		return err
	}
	converts, err := b.prepareConversion(s)
	if err != nil {
		return err
	}
	if !converts && len(b.defaulter.hooks) == 0 && len(b.validator.hooks) == 0 {
		return errors.Errorf("serve %s: there is nothing to register; give the builder a defaulter, a validator "+
			"or a converter, or add the kind's Hub and its other versions to the scheme first", s.kind.Kind)
	}
	if server, ok := b.mgr.GetWebhookServer().(*Server); ok {
		if err := server.SetupWithManager(b.mgr); err != nil {
			return err
		}
	}
	for _, given := range []slot{b.defaulter, b.validator} {
		if err := b.serve(s, given); err != nil {
			return err
		}
	}
	if !converts {
		return nil
	}
	return serveConversions(b.mgr)
}

// prepareConversion reports whether the kind has a conversion, and gives the manager its Converter.
func (b *Builder[T]) prepareConversion(s subject) (converts bool, err error) {
	if b.newConverter == nil {
		converts, err = ctrlconversion.IsConvertible(b.mgr.GetScheme(), b.object)
		return converts, errors.Wrapf(err, "check the conversions of %T", b.object)
	}
	converter, err := b.newConverter(b.mgr.GetScheme())
	if err != nil {
		return false, errors.Wrapf(err, "make the converter of %s", s.kind.Kind)
	}
	err = b.mgr.GetConverterRegistry().RegisterConverter(s.kind.GroupKind(), converter)
	return true, errors.Wrapf(err, "add the converter of %s", s.kind.Kind)
}

func (b *Builder[T]) serve(s subject, given slot) error {
	if len(given.hooks) == 0 {
		return nil
	}
	h := given.hooks[0]
	at := cmp.Or(given.customPath, h.path(s.kind))
	server := b.mgr.GetWebhookServer()
	switch {
	case len(given.hooks) > 1: // controller-runtime would run only the last
		return errors.Errorf("serve %s at %s: the builder has %d handlers for it; "+
			"keep one, and have it call the others", s.kind.Kind, at, len(given.hooks))
	case path.Clean("/"+at) != at:
		return errors.Errorf("serve %s at %q: write the path as %q", s.kind.Kind, at, path.Clean("/"+at))
	case identityAt(server, at) == h.identity(s):
		b.mgr.GetLogger().WithName("webhooks").Info("the webhook is registered already, so its first handler stays",
			"path", at, "kind", s.kind.Kind, "handler", h.handlerType.String())
		return nil
	case isServed(server, at):
		return errors.Errorf("serve %s at %s: the path has another handler already; "+
			"register each webhook once, with one of the two builders", s.kind.Kind, at)
	}
	h.logging.base = b.mgr.GetLogger()
	if b.logConstructor != nil {
		h.logging.construct = b.logConstructor
	}
	if own, ok := server.(*Server); ok {
		return b.serveOnOwnServer(own, h, s, at)
	}
	return b.serveOnOtherServer(server, h, s, at)
}

func (b *Builder[T]) serveOnOwnServer(server *Server, h *hook, s subject, at string) error {
	// The entrance goes on first, so that no review reaches the handler without its context.
	err := mistakeIn(func() {
		reviews := b.withContext(server.WebHook().ReviewsOnly())
		entrance{counted(at, reviews), h.identity(s)}.mount(server.WebhookMux(), at)
	})
	if err != nil {
		return err
	}
	return h.register(server.WebHook(), s, at)
}

// serveOnOtherServer gives the path a WebHook of its own.
func (b *Builder[T]) serveOnOtherServer(server webhook.Server, h *hook, s subject, at string) error {
	t, err := newTelemetry(b.mgr.GetLogger())
	if err != nil {
		return err
	}
	wh := webhooks.NewWebHook(nil)
	t.observeWebHook(wh)
	if err := h.register(wh, s, at); err != nil {
		return err
	}
	return mistakeIn(func() {
		server.Register(at, b.withContext(wh))
		if registered, pattern := handlerAt(server.WebhookMux(), "", at); pattern == at {
			entrance{registered, h.identity(s)}.mount(server.WebhookMux(), at)
		}
	})
}

func (b *Builder[T]) withContext(next http.Handler) http.Handler {
	contextFunc := b.contextFunc
	if contextFunc == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		next.ServeHTTP(w, r.WithContext(contextFunc(r.Context(), r)))
	})
}

package controllerruntime

import (
	"context"
	"net/http"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlconversion "sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

const conversionPath = "/convert"

// serveConversions gives the manager's server a handler at /convert, unless it has one.
func serveConversions(mgr manager.Manager) error {
	if isServed(mgr.GetWebhookServer(), conversionPath) {
		return nil
	}
	t, err := newTelemetry(mgr.GetLogger())
	if err != nil {
		return err
	}
	c := &managedConversions{
		registry:  mgr.GetConverterRegistry(),
		kinds:     sync.OnceValue(func() []versionedKind { return versionedKindsOf(mgr.GetScheme()) }),
		telemetry: t,
	}
	return mistakeIn(func() { mgr.GetWebhookServer().Register(conversionPath, c) })
}

// managedConversions converts each kind of a manager's scheme, with its Converter or
// else its Hub. A builder of either library may add a Converter while reviews arrive.
type managedConversions struct {
	registry  ctrlconversion.Registry
	kinds     func() []versionedKind
	telemetry *telemetry

	mu         sync.Mutex
	handler    *conversion.Handler
	converters int // how many the registry had for handler; it never loses one
}

func (c *managedConversions) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.currentHandler().ServeHTTP(w, r)
}

func (c *managedConversions) currentHandler() *conversion.Handler {
	c.mu.Lock()
	defer c.mu.Unlock()
	converters := map[schema.GroupKind]ctrlconversion.Converter{}
	for _, kind := range c.kinds() {
		if converter, ok := c.registry.GetConverter(kind.GroupKind); ok {
			converters[kind.GroupKind] = converter
		}
	}
	if c.handler == nil || len(converters) != c.converters {
		c.handler = c.newHandler(converters)
		c.converters = len(converters)
	}
	return c.handler
}

func (c *managedConversions) newHandler(converters map[schema.GroupKind]ctrlconversion.Converter) *conversion.Handler {
	h := &conversion.Handler{}
	c.telemetry.observeConversions(h)
	for _, kind := range c.kinds() {
		var err error
		if converter, ok := converters[kind.GroupKind]; ok {
			err = kind.linkConverter(h, converter)
		} else {
			err = kind.linkHub(h)
		}
		// Each builder has checked its own kind. The rest may be other operators' types.
		if err != nil {
			c.telemetry.logger.WithError(err).Debug("a kind of the scheme cannot be converted")
		}
	}
	return h
}

// linkConverter has converter do every conversion of the kind in one call. Any version can be the hub then.
func (k versionedKind) linkConverter(h *conversion.Handler, converter ctrlconversion.Converter) error {
	convert := func(ctx context.Context, in, out any) error {
		return converter.ConvertObject(ctx, in.(runtime.Object), out.(runtime.Object))
	}
	functions := conversion.Link{ToHub: convert, FromHub: convert, ToSpoke: convert}
	return k.link(h, k.versions[0], k.versions[1:], functions)
}

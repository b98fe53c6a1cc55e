package controllerruntime

import (
	"net/http"
	"net/url"
	"reflect"

	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// An entrance is how reviews reach a handler that a Builder has registered. It has a
// pattern with a method, which a mux prefers to the plain path. So it can stand in front
// of a WebHook's own pattern, and a later Builder can ask the mux what a path serves.
type entrance struct {
	http.Handler
	identity identity
}

// An identity is equal for two runs of one setup function.
type identity struct {
	subject     subject
	mutates     bool
	handlerType reflect.Type
}

func (h *hook) identity(s subject) identity { return identity{s, h.mutates, h.handlerType} }

func (e entrance) mount(mux *http.ServeMux, path string) {
	if path == "/" {
		path += "{$}" // "/" would catch every path
	}
	mux.Handle(http.MethodPost+" "+path, e)
}

// identityAt returns the zero value unless a Builder has registered a handler at path.
func identityAt(server webhook.Server, path string) identity {
	h, _ := handlerAt(server.WebhookMux(), http.MethodPost, path)
	if e, ok := h.(entrance); ok && isServed(server, path) {
		return e.identity
	}
	return identity{}
}

func isServed(server webhook.Server, path string) bool {
	_, pattern := handlerAt(server.WebhookMux(), "", path)
	return pattern == path || pattern == path+"{$}"
}

func handlerAt(mux *http.ServeMux, method, path string) (h http.Handler, pattern string) {
	if mux == nil { // controller-runtime's server has none before the first handler
		return nil, ""
	}
	return mux.Handler(&http.Request{Method: method, URL: &url.URL{Path: path}})
}

// counted has next count in controller-runtime's metrics of requests, latency and requests
// in flight. Those are private, but its server wraps whatever is registered in them.
func counted(path string, next http.Handler) http.Handler {
	registrar := webhook.NewServer(webhook.Options{})
	registrar.Register(path, next)
	h, _ := handlerAt(registrar.WebhookMux(), "", path)
	return h
}

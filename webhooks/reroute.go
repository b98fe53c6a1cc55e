package webhooks

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// A sharedMux serves only the WebHook's own paths, and implements [mounts.Mux].
type sharedMux struct{ wh *WebHook }

func (m sharedMux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if e := m.wh.mountedAt(r.URL.Path); e != nil {
		e.ServeHTTP(w, r)
	} else {
		http.NotFound(w, r)
	}
}

func (m sharedMux) TypedRoutes() (routes []mounts.TypedRoute) {
	m.wh.mu.RLock()
	defer m.wh.mu.RUnlock()
	for _, path := range slices.Sorted(maps.Keys(m.wh.endpoints)) {
		for _, s := range m.wh.endpoints[path].steps {
			if s.objectType != nil {
				routes = append(routes, mounts.TypedRoute{Resource: s.route.Resource, Go: s.objectType.Go})
			}
		}
	}
	return routes
}

func (m sharedMux) Reroute(from []string, route mounts.Router) {
	taken := map[string]bool{}
	for _, path := range from { // before the lock, since it may call a handler
		taken[path] = m.ServesOtherwise(path)
	}
	m.wh.mu.Lock()
	defer m.wh.mu.Unlock()
	for _, e := range m.wh.endpoints {
		if e.router != nil {
			e.router = nil
			e.table.Store(nil)
		}
	}
	for _, path := range from {
		m.borrow(path, route, taken[path])
	}
}

// borrow leaves a path that is taken on the mux to [WebHook.ReviewsOnly].
func (m sharedMux) borrow(path string, route mounts.Router, taken bool) {
	defer func() { _ = recover() }() // these paths come from a cluster, not from a programmer
	e := m.wh.endpointAt(cleanPath(path))
	e.router = route
	m.wh.store(e)
	if !taken && !e.mounted && !e.borrowed {
		e.borrowed = true
		// A mux forgets no pattern. With the method, this one leaves the plain one free.
		m.wh.serveMux().Handle(http.MethodPost+" "+e.pattern(), borrowedPath{e})
	}
}

// A borrowedPath gives way to a handler that comes to the mux after it.
type borrowedPath struct{ endpoint *endpoint }

func (b borrowedPath) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if other := b.endpoint.wh.otherHandler(b.endpoint.path); other != nil {
		other.ServeHTTP(w, r)
	} else {
		b.endpoint.ServeHTTP(w, r)
	}
}

func (m sharedMux) ServesOtherwise(path string) bool { return m.wh.otherHandler(path) != nil }

// otherHandler returns what the mux has for path, unless that is the WebHook's own.
func (wh *WebHook) otherHandler(path string) http.Handler {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: path}, Header: http.Header{}, Body: http.NoBody}
	h, pattern := wh.serveMux().Handler(r)
	if _, ok := h.(borrowedPath); ok {
		r.Method = http.MethodOptions // to see behind it
		h, pattern = wh.serveMux().Handler(r)
	}
	if e, ok := h.(*endpoint); ok && e.wh == wh || pattern == "" || pattern == "/" && answersNotFound(h, r) {
		return nil
	}
	return h
}

// answersNotFound tells a catch-all that is a 404 page from one that is another router.
func answersNotFound(h http.Handler, r *http.Request) bool {
	defer func() { _ = recover() }() // as net/http would
	ctx, cancel := context.WithCancel(r.Context())
	cancel() // so that it does no real work
	var w statusWriter
	h.ServeHTTP(&w, r.WithContext(ctx))
	return w.code == http.StatusNotFound
}

type statusWriter struct{ code int }

func (*statusWriter) Header() http.Header         { return http.Header{} }
func (*statusWriter) Write(b []byte) (int, error) { return len(b), nil }
func (w *statusWriter) WriteHeader(code int)      { w.code = code }

// tablesFor returns the tables whose chains decide the request.
func (x *exchange) tablesFor(tables []*table) ([]*table, error) {
	if x.routes.router == nil {
		return append(tables, x.routes), nil
	}
	request := *x.review.Request
	request.Object.Raw, request.OldObject.Raw, request.Options.Raw = nil, nil, nil
	paths, err := x.routes.router(x.path, &request)
	for _, path := range paths {
		e := x.wh.mountedAt(path)
		if e == nil || !e.currentTable().decides {
			return nil, errors.Errorf("no handler is registered at %s", path)
		}
		tables = append(tables, e.currentTable())
	}
	return tables, err
}

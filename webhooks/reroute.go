package webhooks

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A sharedMux serves only the WebHook's own paths, and implements [mounts.Mux].
type sharedMux struct{ wh *WebHook }

func (m sharedMux) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if e := m.wh.mountedAt(r.URL.Path); e != nil {
		e.ServeHTTP(w, r)
	} else {
		wire.WriteNoHandler(w, r.URL.Path)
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
	m.wh.mu.Lock()
	defer m.wh.mu.Unlock()
	for _, e := range m.wh.endpoints {
		if e.router != nil {
			e.router = nil
			e.table.Store(nil)
		}
	}
	for _, path := range from {
		m.borrow(path, route)
	}
}

// borrow has route direct the requests for path. If another handler has claimed path
// on the mux, only those that come through [WebHook.ReviewsOnly].
func (m sharedMux) borrow(path string, route mounts.Router) {
	defer func() { _ = recover() }() // these paths come from a cluster, not from a programmer
	e := m.wh.endpointAt(cleanPath(path))
	e.router = route
	m.wh.store(e)
	other, isCatchAll := m.wh.otherHandler(e.path)
	claimed := other != nil && !isCatchAll
	if !claimed && !e.mounted && !e.borrowed {
		e.borrowed = true
		// A mux forgets no pattern. With the method, this one leaves the plain one free.
		m.wh.serveMux().Handle(http.MethodPost+" "+e.pattern(), borrowedPath{e})
	}
}

// A borrowedPath gives way to a handler that comes to the mux after it. It gives way
// to a catch-all only once the path is no longer rerouted.
type borrowedPath struct{ endpoint *endpoint }

func (b borrowedPath) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	e := b.endpoint
	other, isCatchAll := e.wh.otherHandler(e.path)
	if other == nil || isCatchAll && e.currentTable().router != nil {
		e.ServeHTTP(w, r)
	} else {
		other.ServeHTTP(w, r)
	}
}

func (m sharedMux) ServesOtherwise(path string) bool {
	other, _ := m.wh.otherHandler(path)
	return other != nil
}

// otherHandler returns what the mux has for path, unless that is the WebHook's own, and
// whether that has the pattern "/". It calls no handler.
func (wh *WebHook) otherHandler(path string) (_ http.Handler, isCatchAll bool) {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: path}}
	h, pattern := wh.serveMux().Handler(r)
	if _, ok := h.(borrowedPath); ok {
		r.Method = http.MethodOptions // to see behind the borrowed pattern
		h, pattern = wh.serveMux().Handler(r)
	}
	if e, ok := h.(*endpoint); ok && e.wh == wh || pattern == "" {
		return nil, false
	}
	return h, strings.TrimSpace(strings.TrimPrefix(pattern, http.MethodPost)) == "/"
}

// tablesFor returns the tables whose chains decide the request.
func (x *exchange) tablesFor(tables []*table) ([]*table, error) {
	if x.routes.router == nil {
		return append(tables, x.routes), nil
	}
	request := *x.review.Request
	request.Object.Raw = nil
	request.OldObject.Raw = nil
	request.Options.Raw = nil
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

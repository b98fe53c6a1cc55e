package webhooks

import (
	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
)

// A Router returns the paths whose chains decide, in that order, a request that
// arrived at path. With none the request is allowed, and an error is a failure.
// The request has no objects, and is only to be read.
type Router func(path string, r *admissionv1.AdmissionRequest) (paths []string, err error)

// Reroute has route direct the requests that arrive at any of from, which need
// not have handlers. Each call replaces the one before, so Reroute(nil, nil) ends it.
//
// A cluster.Reconciler uses it in a rollout, while the cluster still has the
// rules of the version before. A path that the mux serves otherwise is skipped.
func (wh *WebHook) Reroute(from []string, route Router) {
	wh.mu.Lock()
	defer wh.mu.Unlock()
	for _, e := range wh.endpoints {
		if e.router != nil {
			e.router = nil
			e.table.Store(nil)
		}
	}
	for _, path := range from {
		wh.borrow(path, route)
	}
}

func (wh *WebHook) borrow(path string, route Router) {
	defer func() { _ = recover() }() // these paths come from a cluster, not from a programmer
	e := wh.endpointAt(cleanPath(path))
	e.mount()
	e.router = route
	wh.store(e)
}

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

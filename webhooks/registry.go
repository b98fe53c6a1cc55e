package webhooks

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// A step is one registered handler. It never changes.
type step struct {
	route Route
	order int

	// A raw step has a handler. A typed step has the fields after that.
	handler    Handler
	objectType *codec.Type
	// call returns the New that the handler leaves behind.
	call    func(ctx context.Context, in input) (edited any, err error)
	mutates bool
	goForm  bool // see Route.WriteGoForm
	// onlyReads says that the handler needs no copy of its own.
	onlyReads bool

	resource, subresource string // the two parts of route.Resource.Resource
}

// An endpoint is one path. The WebHook's mutex guards it, except for table.
type endpoint struct {
	wh      *WebHook
	path    string
	mounted bool
	listed  bool // it has had a handler or a policy, and not only a router

	router   mounts.Router
	borrowed bool // it is on the mux for its router's sake

	policy     Policy
	typeOrigin string // where the type was set
	steps      []*step
	registered int
	removed    []Route // distinct

	table atomic.Pointer[table] // nil after a change
}

// PathInfo is a copy of what is registered at one path.
type PathInfo struct {
	Path   string
	Policy Policy
	Routes []Route // in the order of the chain; nil until the path has had a handler
	// Denied is, with DenyUnmatched, the routes that have lost a handler. They keep
	// their rules, or the API server would admit their requests unasked.
	Denied []Route `json:",omitempty"`
}

// Paths returns every path that has had a handler or a policy, sorted.
func (wh *WebHook) Paths() []PathInfo {
	wh.mu.RLock()
	defer wh.mu.RUnlock()
	paths := make([]PathInfo, 0, len(wh.endpoints))
	for _, path := range slices.Sorted(maps.Keys(wh.endpoints)) {
		e := wh.endpoints[path]
		if !e.listed {
			continue
		}
		info := PathInfo{Path: path, Policy: e.policy.clone()}
		if e.registered > 0 {
			info.Routes = make([]Route, 0, len(e.steps))
		}
		for _, s := range e.steps {
			info.Routes = append(info.Routes, s.route.clone())
		}
		if e.policy.Unmatched == DenyUnmatched {
			for _, route := range e.removed {
				info.Denied = append(info.Denied, route.clone())
			}
		}
		paths = append(paths, info)
	}
	return paths
}

// Changed returns a channel that is closed at the next change to a route, a policy
// or the dependencies. Call it before [WebHook.Paths] to miss nothing.
func (wh *WebHook) Changed() <-chan struct{} {
	wh.mu.Lock()
	defer wh.mu.Unlock()
	if wh.changed == nil {
		wh.changed = make(chan struct{})
	}
	return wh.changed
}

func (wh *WebHook) register(s *step, pathType Type) (remove func()) {
	s.route.checkOperations()
	s.route.Path = cleanPath(s.route.Path)
	s.resource, s.subresource, _ = strings.Cut(s.route.Resource.Resource, "/")
	wh.update(s.route.Path, pathType, func(e *endpoint) {
		checkReportAll(e.path, e.policy.ReportAll, pathType)
		e.mount()
		s.order = e.registered
		e.registered++
		e.steps = append(e.steps, s)
	})
	return func() {
		wh.update(s.route.Path, "", func(e *endpoint) {
			e.steps = slices.DeleteFunc(e.steps, func(other *step) bool { return other == s })
			if !slices.ContainsFunc(e.removed, s.route.equal) {
				e.removed = append(e.removed, s.route)
			}
		})
	}
}

// update changes one endpoint. A request that arrives meanwhile waits for the
// mutex to build its table, so it never sees a mounted path without its handler.
func (wh *WebHook) update(path string, pathType Type, change func(*endpoint)) {
	path = cleanPath(path)
	wh.mu.Lock()
	defer wh.mu.Unlock()
	e := wh.endpointAt(path)
	if had := e.policy.Type; pathType != "" && had != "" && had != pathType {
		panic(mistake("the path %q is made %s at %s, but was made %s at %s; give validators and mutators a path each",
			path, pathType, callSite(), had, e.typeOrigin))
	}
	change(e)
	if pathType != "" && e.policy.Type == "" {
		e.policy.Type = pathType
		e.typeOrigin = callSite()
	}
	e.listed = true
	wh.store(e)
	wh.signalChange()
}

func (wh *WebHook) signalChange() {
	if wh.changed != nil {
		close(wh.changed)
		wh.changed = nil
	}
}

// endpointAt returns a new endpoint, not yet stored, if there is none.
func (wh *WebHook) endpointAt(path string) *endpoint {
	if e := wh.endpoints[path]; e != nil {
		return e
	}
	return &endpoint{wh: wh, path: path}
}

func (wh *WebHook) store(e *endpoint) {
	if wh.endpoints == nil {
		wh.endpoints = map[string]*endpoint{}
	}
	wh.endpoints[e.path] = e
	e.table.Store(nil)
}

func (wh *WebHook) mountedAt(path string) *endpoint {
	wh.mu.RLock()
	defer wh.mu.RUnlock()
	if e := wh.endpoints[path]; e != nil && (e.mounted || e.router != nil) {
		return e
	}
	return nil
}

func (e *endpoint) mount() {
	if e.mounted {
		return
	}
	defer func() {
		if conflict := recover(); conflict != nil {
			panic(mistake("cannot mount %q at %s; use a path that the mux does not serve yet: %v", e.path, callSite(), conflict))
		}
	}()
	e.wh.serveMux().Handle(e.pattern(), e)
	e.mounted = true
}

func (e *endpoint) pattern() string {
	if e.path == "/" {
		return "/{$}" // "/" would catch every path
	}
	return e.path
}

// callSite returns the innermost caller outside this package and the runtime.
func callSite() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	isOwn := func(function string) bool {
		thisPackage := reflect.TypeFor[WebHook]().PkgPath() + "."
		return strings.HasPrefix(function, thisPackage) ||
			strings.HasPrefix(function, "runtime.") ||
			strings.HasPrefix(function, "net/http.")
	}
	for {
		frame, more := frames.Next()
		if !more || !isOwn(frame.Function) {
			return fmt.Sprintf("%s:%d", frame.File, frame.Line)
		}
	}
}

// Package mounts gives the library's other packages what they need of a WebHook's
// mux, and users have no use for.
package mounts

import (
	"context"
	"net/http"
	"reflect"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Router returns the paths whose chains decide, in that order, a request that
// arrived at path. With none the request is allowed, and an error is a failure.
// The request has no objects, and is only to be read.
type Router func(path string, r *admissionv1.AdmissionRequest) (paths []string, err error)

// A Mux is the one that a WebHook serves on.
type Mux interface {
	// Reroute has route direct the requests that arrive at any of from, which need
	// not have handlers. Each call replaces the one before. On the mux, a handler
	// that is not the WebHook's goes first, also one that is added later, unless
	// its pattern is "/".
	Reroute(from []string, route Router)
	// ServesOtherwise reports whether the pattern of a handler that is not the WebHook's matches path.
	ServesOtherwise(path string) bool
	// TypedRoutes returns the routes of the typed handlers.
	TypedRoutes() []TypedRoute
	// AddDependency declares d, and signals the WebHook's Changed.
	AddDependency(d Dependency)
	// Dependencies returns those that have been declared, in that order.
	Dependencies() []Dependency
	// SetExceptions has the WebHook obey e. It reports false, and does nothing, if it has exceptions already.
	SetExceptions(e Exceptions) bool
	// Exceptions is nil until they are set.
	Exceptions() Exceptions
	// Rehearse runs h for at most three quarters of the review's time, and returns its denial. If an exception covers
	// the path, or the mutators fail, their edits do not count, and there is no denial.
	Rehearse(ctx context.Context, h Rehearsal) (denial error)
	// Attach returns what was first attached to the WebHook under key, which may be value.
	Attach(key, value any) any
}

// A TypedRoute is a resource that a handler takes in a Go type.
type TypedRoute struct {
	Resource schema.GroupVersionResource
	Go       reflect.Type
}

// Of returns the Mux of a *webhooks.WebHook. The handler from ReviewsOnly is one, of
// a type that users never see.
func Of(wh interface{ ReviewsOnly() http.Handler }) Mux { return wh.ReviewsOnly().(Mux) }

// Package mounts gives the library's other packages what they need of a WebHook's
// mux, and users have no use for.
package mounts

import (
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
)

// A Router returns the paths whose chains decide, in that order, a request that
// arrived at path. With none the request is allowed, and an error is a failure.
// The request has no objects, and is only to be read.
type Router func(path string, r *admissionv1.AdmissionRequest) (paths []string, err error)

// A Mux is the one that a WebHook serves on.
type Mux interface {
	// Reroute has route direct the requests that arrive at any of from, which need
	// not have handlers. Each call replaces the one before. On the mux, a handler
	// that is not the WebHook's goes first, also one that is added later.
	Reroute(from []string, route Router)
	// ServesOtherwise reports whether a handler that is not the WebHook's has path.
	ServesOtherwise(path string) bool
}

// Of returns the Mux of a *webhooks.WebHook. Package webhooks sets it, once: Go
// has no other way to show a method to some packages only.
var Of func(wh http.Handler) Mux

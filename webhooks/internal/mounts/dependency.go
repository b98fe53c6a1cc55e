package mounts

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Dependency is a resource that handlers read, besides the objects of their
// reviews. Package lookup declares and provides these. The install that package
// standalone prints may get, list and watch each one.
type Dependency interface {
	// Reads returns the resource, and its namespace, or "" for all.
	Reads() (resource schema.GroupVersionResource, namespace string)
	// Trouble says why the cache cannot answer for the resource now. It is nil if it can.
	Trouble() error
	// Version returns a comparable value, which is equal for two calls only if a List would give
	// the same objects in both. Take it before the List. Its error is the one that List would give.
	Version(ctx context.Context) (version any, err error)
}

package mounts

import "k8s.io/apimachinery/pkg/runtime/schema"

// A Dependency is a resource that handlers read, besides the objects of their
// reviews. Package lookup declares and provides these. The install that package
// standalone prints may get, list and watch each one.
type Dependency interface {
	// Reads returns the resource, and its namespace, or "" for all.
	Reads() (resource schema.GroupVersionResource, namespace string)
	// Trouble says why the cache cannot answer for the resource now. It is nil if it can.
	Trouble() error
}

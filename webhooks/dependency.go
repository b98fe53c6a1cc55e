package webhooks

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Dependency is a resource that handlers read, besides the objects of their
// reviews. Package lookup declares and provides these. The install that package
// standalone prints may get, list and watch each one.
type Dependency interface {
	// Reads returns the resource, and its namespace, or "" for all.
	Reads() (resource schema.GroupVersionResource, namespace string)
}

// AddDependency declares d, and signals [WebHook.Changed].
func (wh *WebHook) AddDependency(d Dependency) {
	if d == nil {
		panic(mistake("AddDependency: the dependency is nil; pass one"))
	}
	wh.mu.Lock()
	defer wh.mu.Unlock()
	wh.dependencies = append(wh.dependencies, d)
	wh.signalChange()
}

// Dependencies returns those that have been declared, in that order.
func (wh *WebHook) Dependencies() []Dependency {
	wh.mu.RLock()
	defer wh.mu.RUnlock()
	return slices.Clone(wh.dependencies)
}

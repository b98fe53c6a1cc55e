package scope

import (
	"reflect"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/hooks"
)

// A TypedRoute is a resource that a handler takes in a Go type.
type TypedRoute struct {
	Resource schema.GroupVersionResource
	Go       reflect.Type
}

// Routes is for a WebHook to embed. It adds no field or method that users can see.
type Routes struct{ typed hooks.List[TypedRoute] }

func (r *Routes) routes() *Routes { return r }

type routed interface{ routes() *Routes }

// AddRoute records a typed handler.
func AddRoute(wh routed, r TypedRoute) { wh.routes().typed.Add(r) }

// RoutesOf returns what AddRoute was given.
func RoutesOf(wh routed) []TypedRoute { return wh.routes().typed.All() }

// Package apitype tells the kind of a k8s.io/api type without a scheme, which
// would link every API group into the program.
package apitype

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind returns the kind that t stands for, if t is declared in k8s.io/api.
func Kind(t reflect.Type) (schema.GroupVersionKind, bool) {
	rest, ok := strings.CutPrefix(t.PkgPath(), "k8s.io/api/")
	if !ok {
		return schema.GroupVersionKind{}, false
	}
	group, version, _ := strings.Cut(rest, "/")
	switch group {
	case "core":
		group = ""
	case "apps", "autoscaling", "batch", "extensions", "policy":
	case "rbac":
		group = "rbac.authorization.k8s.io"
	case "flowcontrol":
		group = "flowcontrol.apiserver.k8s.io"
	case "apiserverinternal":
		group = "internal.apiserver.k8s.io"
	default:
		group += ".k8s.io"
	}
	return schema.GroupVersionKind{Group: group, Version: version, Kind: t.Name()}, true
}

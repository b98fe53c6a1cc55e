package codec

import (
	"go/token"
	"reflect"
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// KindOf returns the kind that t stands for, if t is declared in k8s.io/api.
// It uses no scheme, which would link every API group into the program.
func KindOf(t reflect.Type) (schema.GroupVersionKind, bool) {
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

var versionName = regexp.MustCompile(`^v\d+((alpha|beta)\d+)?$`)

// VersionOf returns the name of the package that declares t, if that is a version
// such as v1beta1. It is not the import path's end, which may be a module's version.
func VersionOf(t reflect.Type) (string, bool) {
	pkg, _, _ := strings.Cut(t.String(), ".")
	if !versionName.MatchString(pkg) || t == reflect.TypeFor[metav1.PartialObjectMetadata]() {
		return "", false
	}
	return pkg, true
}

// An Identity is what a Go type shows of the objects that it is for. The zero
// value is for any object.
type Identity struct {
	// GroupVersionKind has a version and a kind, or neither.
	schema.GroupVersionKind
	// HasGroup tells the core group from an unknown one.
	HasGroup bool
	// NoScale marks the type of some kind that is not Scale.
	NoScale bool
}

// identify knows the types of k8s.io/api, and follows kubebuilder's convention
// for others: a runtime.Object is named as its kind, and its package as its version.
func identify(t reflect.Type) Identity {
	if kind, ok := KindOf(t); ok {
		return Identity{GroupVersionKind: kind, HasGroup: true, NoScale: kind.Kind != "Scale"}
	}
	if !reflect.PointerTo(t).Implements(reflect.TypeFor[runtime.Object]()) || embeds(t, isForEveryKind) {
		return Identity{}
	}
	id := Identity{NoScale: !embeds(t, func(t reflect.Type) bool { return t.Name() == "Scale" })}
	if version, ok := VersionOf(t); ok && token.IsExported(t.Name()) && token.IsIdentifier(t.Name()) {
		id.Version, id.Kind = version, t.Name()
	}
	return id
}

func isForEveryKind(t reflect.Type) bool {
	return t == reflect.TypeFor[metav1.PartialObjectMetadata]() ||
		reflect.PointerTo(t).Implements(reflect.TypeFor[runtime.Unstructured]())
}

// embeds reports whether t, or a type that it embeds, passes test.
func embeds(t reflect.Type, test func(reflect.Type) bool) bool {
	if t.Kind() == reflect.Struct {
		for _, f := range reflect.VisibleFields(t) {
			if f.Anonymous && (test(f.Type) || f.Type.Kind() == reflect.Pointer && test(f.Type.Elem())) {
				return true
			}
		}
	}
	return test(t)
}

// Admits reports whether an object of kind may be read as the type. A blank
// version or kind passes, since a review written by hand may say little.
func (id Identity) Admits(kind schema.GroupVersionKind) bool {
	if id.Kind == "" || kind.Kind == "" {
		return !id.NoScale || kind.GroupKind() != schema.GroupKind{Group: "autoscaling", Kind: "Scale"}
	}
	sameVersion := kind.Version == "" || kind.Version == id.Version
	sameGroup := !id.HasGroup || kind.Group == id.Group
	return kind.Kind == id.Kind && sameVersion && sameGroup
}

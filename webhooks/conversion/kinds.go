package conversion

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
)

// kinds never change once they are stored: Add makes a copy.
type kinds map[schema.GroupKind]kind

type kind struct {
	hub      *version
	versions map[string]*version // the hub too
}

type version struct {
	kind           schema.GroupVersionKind
	objectType     *codec.Type
	apiVersion     string
	toHub, fromHub function // nil for the hub
}

type function func(ctx context.Context, from, to any) error

func newVersion(kind schema.GroupVersionKind, objectType *codec.Type) *version {
	return &version{kind: kind, objectType: objectType, apiVersion: kind.GroupVersion().String()}
}

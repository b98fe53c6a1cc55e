package registration

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Mapper is as much of a RESTMapper as manifest.Build uses.
type Mapper struct {
	meta.RESTMapper
	Find func(schema.GroupKind) ([]*meta.RESTMapping, error)
}

// RESTMappings implements meta.RESTMapper.
func (m Mapper) RESTMappings(kind schema.GroupKind, _ ...string) ([]*meta.RESTMapping, error) {
	return m.Find(kind)
}

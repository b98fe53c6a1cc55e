// Package crd reads a CustomResourceDefinition without linking its API types.
package crd

import (
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// A Spec is the part of a CRD that says where its objects are served.
type Spec struct {
	Group string `json:"group"`
	Scope string `json:"scope"`
	Names struct {
		Kind   string `json:"kind"`
		Plural string `json:"plural"`
	} `json:"names"`
	Conversion struct {
		Strategy string `json:"strategy"`
	} `json:"conversion"`
	Versions []struct {
		Name   string `json:"name"`
		Served bool   `json:"served"`
	} `json:"versions"`
}

// Read returns the Spec of object.
func Read(object *unstructured.Unstructured) (Spec, error) {
	var crd struct {
		Spec Spec `json:"spec"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd)
	if s := crd.Spec; err == nil && (s.Group == "" || s.Names.Kind == "" || s.Names.Plural == "" || s.Scope != "Namespaced" && s.Scope != "Cluster") {
		err = errors.New("set spec.group, spec.names.kind, spec.names.plural and spec.scope")
	}
	return crd.Spec, errors.Wrapf(err, "the CRD %.253q", object.GetName())
}

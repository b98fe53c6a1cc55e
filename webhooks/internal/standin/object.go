// Package standin has what webhooktest and simulate share, as both stand in for the API server:
// reading the objects that users pass, and calling a conversion handler.
package standin

import (
	"bytes"
	stdjson "encoding/json"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// An Object is a user's object as JSON, with what a review says of it.
type Object struct {
	// JSON may be the user's own []byte, so it is only to be read.
	JSON []byte
	Kind schema.GroupVersionKind
	// A field of the metadata that has the wrong type is empty here.
	Metadata Metadata
}

// Metadata is what routes a request.
type Metadata struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	Labels    map[string]string `json:"labels"`
	// UID is empty in a manifest, and set in an object that came from a cluster.
	UID string `json:"uid"`
}

// pastMisfits has the decoder go on after a value of the wrong type.
var pastMisfits = json.JoinOptions(jsonv1.DefaultOptionsV1(), json.MatchCaseInsensitiveNames(false))

// Read takes a Go value that encodes to a JSON object, or that JSON as a string or a
// []byte. A k8s.io/api type is given the apiVersion and the kind that it lacks.
func Read(object any) (Object, error) {
	raw, err := encode(object)
	if err != nil {
		return Object{}, errors.Wrapf(err, "read the %T as a JSON object", object)
	}
	var head struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   Metadata `json:"metadata"`
	}
	err = json.Unmarshal(raw, &head, pastMisfits)
	var misfit *jsonv1.UnmarshalTypeError
	if err != nil && !errors.As(err, &misfit) {
		return Object{}, errors.Wrapf(err, "read the %T as a JSON object", object)
	}
	if !bytes.HasPrefix(bytes.TrimSpace(raw), []byte("{")) {
		return Object{}, errors.Errorf("read the %T as a JSON object: it is nil, or no object", object)
	}
	if head.APIVersion == "" || head.Kind == "" {
		return withGoKind(Object{JSON: raw, Metadata: head.Metadata}, object)
	}
	version, err := schema.ParseGroupVersion(head.APIVersion)
	if err != nil {
		return Object{}, errors.Errorf("the apiVersion %.128q has more than one slash", head.APIVersion)
	}
	return Object{JSON: raw, Kind: version.WithKind(head.Kind), Metadata: head.Metadata}, nil
}

// withGoKind returns o with the kind of the Go type that it was encoded from.
func withGoKind(o Object, source any) (Object, error) {
	kind, ok := codec.KindOf(reflect.Indirect(reflect.ValueOf(source)).Type())
	if !ok {
		return Object{}, errors.Errorf("%T has no apiVersion and kind: set its TypeMeta", source)
	}
	var u unstructured.Unstructured
	err := utiljson.Unmarshal(o.JSON, &u.Object)
	if err != nil {
		return Object{}, err
	}
	u.SetGroupVersionKind(kind)
	o.Kind = kind
	o.JSON, err = encode(u)
	return o, err
}

func encode(object any) ([]byte, error) {
	switch o := object.(type) {
	case string:
		return []byte(o), nil
	case []byte:
		return o, nil
	case unstructured.Unstructured: // only its pointer encodes itself
		return codec.Marshal(o.Object)
	}
	return stdjson.Marshal(object)
}

// Plural returns the regular English plural of kind, which is the resource of every built-in kind.
func Plural(kind string) string {
	name := strings.ToLower(kind)
	endsIn := func(suffixes ...string) bool {
		return slices.ContainsFunc(suffixes, func(s string) bool { return strings.HasSuffix(name, s) })
	}
	switch {
	case name == "endpoints":
		return name
	case endsIn("s", "x", "ch", "sh"):
		return name + "es"
	case endsIn("y") && !endsIn("ay", "ey", "oy", "uy"):
		return strings.TrimSuffix(name, "y") + "ies"
	default:
		return name + "s"
	}
}

package simulate

import (
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"
	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/custom"
)

// An object is one that the simulated API server holds.
type object struct {
	kind schema.GroupVersionKind
	// value has its Go type if the libraries have one, and is Unstructured if not. Of
	// a stored object, which nothing changes, it has only the metadata.
	value runtime.Object
	// unknown has the fields that the Go type lacks, where they stand in the object.
	unknown map[string]any
	// schema is nil unless the object's CRD is given.
	schema *custom.Schema

	encoded []byte // nil if value has changed since
}

// metadata is for reading. Some objects have none, such as the options of an exec.
func (o *object) metadata() (metav1.Object, bool) {
	accessor, err := meta.Accessor(o.value)
	if err != nil {
		return &metav1.ObjectMeta{}, false
	}
	return accessor, true
}

// edit returns the value, for a caller that is about to change it.
func (o *object) edit() runtime.Object {
	o.encoded = nil
	return o.value
}

func (o *object) editMetadata() metav1.Object {
	o.encoded = nil
	metadata, _ := o.metadata()
	return metadata
}

// json returns null for a nil object. The result is only to be read.
func (o *object) json() []byte {
	if o == nil {
		return []byte("null")
	}
	if o.encoded == nil {
		o.encoded = encode(o.value)
		if o.unknown != nil {
			o.encoded = withUnknown(o.encoded, o.unknown)
		}
	}
	return o.encoded
}

func encode(value any) []byte {
	if u, ok := value.(*unstructured.Unstructured); ok {
		value = u.Object // in one pass, and not three
	}
	encoded, _ := codec.Marshal(value) // it was JSON
	return encoded
}

func decodeUntyped(raw []byte) (*unstructured.Unstructured, error) {
	u, err := codec.TypeFor[unstructured.Unstructured]().Decode(raw)
	if err != nil {
		return nil, err
	}
	return u.(*unstructured.Unstructured), nil
}

// unstructured returns a copy of the object, or nil.
func (o *object) unstructured() *unstructured.Unstructured {
	if o == nil {
		return nil
	}
	u, _ := decodeUntyped(o.json()) // it was JSON
	return u
}

func (o *object) fillDefaults() {
	if o.schema != nil {
		o.schema.Default(o.edit().(*unstructured.Unstructured))
	} else {
		builtin.Default(o.edit())
	}
}

// asStored holds source as it is.
func asStored(source standin.Object) *object {
	m := source.Metadata
	metadata := metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels}
	return &object{kind: source.Kind, value: &metav1.PartialObjectMetadata{ObjectMeta: metadata}, encoded: source.JSON}
}

// read returns a client's object with its defaults, or why the API server would refuse it.
func (c *Cluster) read(source standin.Object, allowUnknown bool) (*object, error) {
	id, version := source.Kind.GroupKind(), source.Kind.Version
	if crd := c.kinds.find(id).crd; crd != nil && !crd.Versions[version].Served {
		return nil, errors.Errorf("%.128s is not served in version %.64q", id, version)
	}
	o, err := c.decode(source.Kind, source.JSON)
	if err != nil {
		return nil, err
	}
	unknown := pathsOf(o.unknown)
	if o.schema != nil {
		unknown, err = o.schema.Prune(o.value.(*unstructured.Unstructured))
		if err != nil {
			return nil, err
		}
	}
	if len(unknown) > 0 && !allowUnknown {
		return nil, unknownFields(unknown)
	}
	o.fillDefaults()
	return o, nil
}

// decode neither prunes nor fills in defaults.
func (c *Cluster) decode(id schema.GroupVersionKind, raw []byte) (*object, error) {
	if goType := builtin.GoType(id); goType != nil {
		return c.decodeTyped(id, goType, raw)
	}
	if _, err := codec.TypeFor[metav1.PartialObjectMetadata]().Decode(raw); err != nil {
		return nil, err
	}
	value, err := decodeUntyped(raw)
	if err != nil {
		return nil, err
	}
	o := &object{kind: id, value: value}
	if crd := c.kinds.find(id.GroupKind()).crd; crd != nil {
		o.schema, err = crd.Versions[id.Version].Schema()
	}
	return o, err
}

func (c *Cluster) decodeTyped(id schema.GroupVersionKind, goType reflect.Type, raw []byte) (*object, error) {
	t := codec.TypeOf(goType)
	isCheap := t.Bound(raw) <= c.maxDecoded // which also rules out a quantity that takes long to parse
	if value := t.New(); isCheap && json.Unmarshal(raw, value, exactly) == nil {
		return &object{kind: id, value: value.(runtime.Object)}, nil
	}
	if _, err := t.Size(raw, c.maxDecoded); err != nil {
		return nil, err
	}
	// Of a repeated key kubectl sends the last value, where a Go struct would merge them all.
	untyped, err := decodeUntyped(raw)
	if err != nil {
		return nil, err
	}
	value, err := t.Decode(encode(untyped))
	if err != nil {
		return nil, err
	}
	unknown, _ := unknownIn(untyped.Object, goType).(map[string]any)
	return &object{kind: id, value: value.(runtime.Object), unknown: unknown}, nil
}

// exactly refuses a field that the Go type lacks, and a key that comes twice.
var exactly = json.JoinOptions(
	jsonv1.DefaultOptionsV1(),
	jsonv1.ReportErrorsWithLegacySemantics(false),
	json.MatchCaseInsensitiveNames(false),
	json.RejectUnknownMembers(true),
	jsontext.AllowDuplicateNames(false),
)

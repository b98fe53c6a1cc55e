package manifest

import (
	"bytes"
	"io"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// Objects returns the configurations that have entries.
func (s *Set) Objects() (objects []runtime.Object) {
	if len(s.Validating.Webhooks) > 0 {
		objects = append(objects, &s.Validating)
	}
	if len(s.Mutating.Webhooks) > 0 {
		objects = append(objects, &s.Mutating)
	}
	return objects
}

// WriteYAML writes objects as YAML documents with sorted keys and no status.
// Each needs its apiVersion and kind. After an error in one, nothing is written.
func WriteYAML(w io.Writer, objects ...runtime.Object) error {
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		if kind := object.GetObjectKind().GroupVersionKind(); kind.Kind == "" || kind.Version == "" {
			return errors.Errorf("write %T: it has no apiVersion and kind: set its TypeMeta", object)
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		if err == nil {
			delete(content, "status")
			documents[i], err = yaml.Marshal(content)
		}
		if err != nil {
			return errors.Wrapf(err, "write %T", object)
		}
	}
	_, err := w.Write(bytes.Join(documents, []byte("---\n")))
	return errors.Wrap(err, "write the YAML")
}

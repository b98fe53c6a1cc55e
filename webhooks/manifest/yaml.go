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

// WriteYAML writes objects as YAML documents with sorted keys, no status and no
// empty selectors in webhooks. Each needs its apiVersion and kind. After an error
// in one, nothing is written. The same objects always give the same text.
func WriteYAML(w io.Writer, objects ...runtime.Object) error {
	documents := make([][]byte, len(objects))
	for i, object := range objects {
		if kind := object.GetObjectKind().GroupVersionKind(); kind.Kind == "" || kind.Version == "" {
			return errors.Errorf("write %T: it has no apiVersion and kind: set its TypeMeta", object)
		}
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
		if err == nil {
			delete(content, "status")
			dropEmptySelectors(content)
			dropNullTimestamps(content)
			documents[i], err = yaml.Marshal(content)
		}
		if err != nil {
			return errors.Wrapf(err, "write %T", object)
		}
	}
	_, err := w.Write(bytes.Join(documents, []byte("---\n")))
	return errors.Wrap(err, "write the YAML")
}

// dropEmptySelectors leaves them to the API server's defaults. Whoever applies an
// empty one owns it, and conflicts with a platform that adds to it, as AKS does.
func dropEmptySelectors(content map[string]any) {
	entries, _ := content["webhooks"].([]any)
	for _, entry := range entries {
		entry, _ := entry.(map[string]any)
		for _, key := range [...]string{"namespaceSelector", "objectSelector"} {
			if selector, _ := entry[key].(map[string]any); len(selector) == 0 {
				delete(entry, key)
			}
		}
	}
}

// dropNullTimestamps removes what k8s.io/apimachinery writes, before v0.34, into
// the metadata of an object and of its pod template.
func dropNullTimestamps(content map[string]any) {
	if metadata, _ := content["metadata"].(map[string]any); metadata["creationTimestamp"] == nil {
		delete(metadata, "creationTimestamp")
	}
	spec, _ := content["spec"].(map[string]any)
	if template, ok := spec["template"].(map[string]any); ok {
		dropNullTimestamps(template)
	}
}

package webhooktest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"strings"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/hookmux/hookmux/internal/textfile"
)

// Load returns the objects of a YAML or JSON manifest, in order, with the items
// of each List in its place. It ends the test if the file holds anything else, or
// neither an object nor a List.
//
// Nothing is defaulted as the API server would, not even the namespace.
func Load(t TB, file string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := load(file)
	if err != nil {
		t.Fatalf("load %s: %v", file, err)
	}
	return objects
}

func load(file string) (objects []*unstructured.Unstructured, err error) {
	data, err := textfile.Read(file)
	// YAML ends a line at CR too, but the reader that splits documents does not.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)))
	if err == nil {
		err = checkSeparators(data)
	}
	if err != nil {
		return nil, err
	}
	documents := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(data), len(data))
	empty := true
	for n := 1; ; n++ {
		var document json.RawMessage
		if err = documents.Decode(&document); errors.Is(err, io.EOF) {
			break
		}
		if err == nil && len(document) > 0 && string(document) != "null" {
			objects, err = appendObjects(objects, document)
			empty = false
		}
		if err != nil {
			return nil, errors.Wrapf(err, "document %d", n)
		}
	}
	if empty {
		return nil, errors.New("the file holds no object")
	}
	return objects, nil
}

func appendObjects(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(document, &u.Object); err != nil {
		return nil, errors.Errorf("want an object, got %.80s", document)
	}
	if items, hasItems := u.Object["items"]; !hasItems || items != nil && !u.IsList() || !strings.HasSuffix(u.GetKind(), "List") {
		return append(objects, u), checkType(u)
	}
	var list unstructured.UnstructuredList // it gives the items of a PodList their kind
	if err := list.UnmarshalJSON(document); err != nil {
		return nil, errors.Wrap(err, "read the list")
	}
	for i := range list.Items {
		if err := checkType(&list.Items[i]); err != nil {
			return nil, errors.Wrapf(err, "item %d", i+1)
		}
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

func checkType(u *unstructured.Unstructured) error {
	if u.GetAPIVersion() == "" || u.GetKind() == "" {
		return errors.Errorf("want an apiVersion and a kind, got %q and %q", u.GetAPIVersion(), u.GetKind())
	}
	return nil
}

// checkSeparators finds two objects with no "---" between them, of which YAML
// would silently keep the second.
func checkSeparators(data []byte) error {
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(data)))
	for n := 1; ; n++ {
		document, err := documents.Read()
		if err != nil {
			return nil //nolint:nilerr // the end, or a fault that decoding will report
		}
		// A key that overrides a merged one is no duplicate to this decoder.
		if err := yaml.Unmarshal(document, new(map[string]yaml.Node)); err != nil && strings.Contains(err.Error(), `key "apiVersion" already defined`) {
			return errors.Errorf(`document %d has apiVersion twice: put a line "---" between its objects`, n)
		}
	}
}

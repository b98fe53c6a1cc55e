package webhooktest

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

// Load returns the objects of a YAML or JSON manifest, in order, with the items
// of each List in its place. It ends the test if the file holds anything else, or
// neither an object nor a List.
//
// A file may have several documents, comments, merge keys, CRLF line ends, and a byte order
// mark for UTF-8 or UTF-16. Two objects with no "---" between them end the test. As in
// kubectl, a document of any kind stands for its items if those are objects, and an
// empty List gives none. The limits of the check command apply.
//
// Nothing is defaulted as the API server would, not even the namespace.
func Load(t TB, file string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	for _, d := range userfile.ReadManifest(file) {
		if d.Err != nil {
			t.Fatalf("load %s: %v", d.Place(), d.Err)
		}
		object := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(d.JSON, &object.Object); err != nil {
			t.Fatalf("load %s: %v", d.Place(), err)
		}
		objects = append(objects, object)
	}
	return objects
}

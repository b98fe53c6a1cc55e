package cluster

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/rollout"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// The annotations on configurations. All in this file is a stored format.
const (
	annotationPrefix = "hookmux.hookmux.github.io/"

	appliedAnnotation  = annotationPrefix + "applied"
	adoptedAnnotation  = annotationPrefix + "adopted"
	handlersAnnotation = annotationPrefix + "handlers"
	// versionAnnotation is a digest of the routes and policies that the writer
	// started with. It tells a rollout from a restart.
	versionAnnotation = annotationPrefix + "routes-at-start"

	recordVersion = 1
)

// applied is what Apply wrote where others write too.
type applied struct {
	Version     int                `json:"version"`
	Labels      []string           `json:"labels,omitempty"`
	Annotations []string           `json:"annotations,omitempty"`
	Selectors   []appliedSelectors `json:"selectors,omitempty"`
	// Named has the entries whose names do not show that the library wrote them.
	Named []string `json:"named,omitempty"`
}

// wrote reports whether the library wrote the entry of that name.
func (a applied) wrote(entry string) bool {
	return strings.HasSuffix(entry, registration.EntrySuffix) || slices.Contains(a.Named, entry)
}

// appliedIn returns c's applied record. It ignores an error in reading that, which merge reports.
func appliedIn(c *registration.Configuration) (record applied) {
	_ = readRecord(c, appliedAnnotation, &record)
	return record
}

// appliedSelectors lists entries together, since annotations have only 256 KiB.
type appliedSelectors struct {
	Webhooks  []string     `json:"webhooks"`
	Namespace []expression `json:"namespace,omitempty"`
	Object    []expression `json:"object,omitempty"`
}

// adopted is what Adopt could not otherwise undo.
type adopted struct {
	Version int `json:"version"`
	// URL is where the entries were pointed. Its own path is not part of theirs.
	URL string `json:"url,omitempty"`
	// Ports has the Service's port of each entry that now has the URL, unless 443.
	Ports  map[string]int32 `json:"ports,omitempty"`
	Parked []parked         `json:"parked,omitempty"`
	// Order names all entries as the installer had them, since mutators run in order.
	Order []string `json:"order,omitempty"`
	// Install tells one install from the next.
	Install string `json:"install,omitempty"`
}

type parked struct {
	Path    string             `json:"path"`
	Webhook registration.Entry `json:"webhook"`
}

// handlers lists, by path, each route whose number of handlers differs from its number of rules.
type handlers struct {
	Version int                        `json:"version"`
	Paths   map[string][]rollout.Count `json:"paths,omitempty"`
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// readRecord decodes an annotation. It refuses one from a later release, which a
// write would damage.
func readRecord(c *registration.Configuration, key string, record any) error {
	text, ok := c.Annotations[key]
	if !ok {
		return nil
	}
	var header struct {
		Version int `json:"version"`
	}
	err := json.Unmarshal([]byte(text), &header)
	if header.Version > recordVersion {
		return errors.Errorf("the annotation %s is in format %d, from a later release of hookmux: upgrade, or remove it",
			key, header.Version)
	}
	if err == nil {
		err = json.Unmarshal([]byte(text), record)
	}
	return errors.Wrapf(err, "the annotation %s is damaged: mend or remove it", key)
}

func writeRecord(meta *metav1.ObjectMeta, key string, record any) {
	text, _ := json.Marshal(record) // plain data
	metav1.SetMetaDataAnnotation(meta, key, string(text))
}

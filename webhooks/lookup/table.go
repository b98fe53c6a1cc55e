package lookup

import (
	"cmp"
	"slices"
	"sort"
	"sync"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

type key struct{ namespace, name string }

// An entry is one object. Its value points to the declaration's Go type.
type entry struct {
	key
	value any
}

// decode reads a stored object. One that does not fit is no error: whoever can
// store it could then make every review fail.
func (d *declaration) decode(object []byte) (entry, error) {
	var identity struct {
		Kind     string `json:"kind"`
		Metadata struct {
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
		} `json:"metadata"`
	}
	if err := codec.Unmarshal(object, &identity); err != nil {
		return entry{}, errors.Wrap(codec.NewMisfitError(err), "read an object's name")
	}
	t := d.objectType
	if !t.Identity.Admits(d.resource.GroupVersion().WithKind(identity.Kind)) {
		return entry{}, errors.Errorf("they are of the kind %.64s, and would pass as an empty %s: use their type",
			identity.Kind, t.Go)
	}

	e := entry{key: key{identity.Metadata.Namespace, identity.Metadata.Name}}
	limit := codec.MaxDecoded(d.wh.MaxDecodedBytes)
	var misfit error
	if t.Bound(object) > limit {
		_, misfit = t.Size(object, limit)
	}
	if misfit == nil {
		e.value, misfit = t.Decode(object)
	}
	if misfit != nil {
		fields := logrus.Fields{
			"resource":  d.resource.Resource,
			"namespace": e.namespace,
			"name":      e.name,
			"cause":     misfit.Error(),
		}
		diag.Logger(d.wh.Logger).WithFields(fields).Warn("a look-up reads an object without what does not fit its type")
		e.value = t.Salvage(object, limit)
	}
	return e, nil
}

// A table holds the objects of one declaration. Its zero value is empty, and safe for concurrent use.
type table struct {
	mu     sync.RWMutex
	values map[key]any
	// sorted is nil after a change. It is replaced and never edited, so readers can keep it.
	sorted []entry
	// clusterScoped says that an object with no namespace has been seen.
	clusterScoped bool
	// change is a new pointer after each change. Unlike a count, it differs between tables too.
	change *byte
}

func (t *table) put(e entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.values == nil {
		t.values = map[key]any{}
	}
	t.values[e.key] = e.value
	t.sorted = nil
	t.change = new(byte)
	t.clusterScoped = e.namespace == ""
}

func (t *table) delete(k key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.values, k)
	t.sorted = nil
	t.change = new(byte)
}

// replace takes over the objects of other, all at once.
func (t *table) replace(other *table) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.values = other.values
	t.sorted = nil
	t.change = new(byte)
	t.clusterScoped = other.clusterScoped
}

func (t *table) get(k key) any {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.values[k]
}

// version returns a value that no other table has, and that t does not have again after a change.
func (t *table) version() any {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if t.change == nil {
		return t
	}
	return t.change
}

func (t *table) isClusterScoped() bool {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.clusterScoped
}

// list returns the entries in namespace, or with "" all. They are only to be read.
func (t *table) list(namespace string) []entry {
	all := t.inOrder()
	if namespace == "" {
		return all
	}
	from := sort.Search(len(all), func(i int) bool { return all[i].namespace >= namespace })
	to := sort.Search(len(all), func(i int) bool { return all[i].namespace > namespace })
	return all[from:to]
}

func (t *table) inOrder() []entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.sorted == nil {
		t.sorted = make([]entry, 0, len(t.values))
		for k, value := range t.values {
			t.sorted = append(t.sorted, entry{k, value})
		}
		slices.SortFunc(t.sorted, func(a, b entry) int {
			return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.name, b.name))
		})
	}
	return t.sorted
}

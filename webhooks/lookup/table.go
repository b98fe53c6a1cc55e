package lookup

import (
	"cmp"
	"slices"
	"sync"
)

type key struct{ namespace, name string }

// An entry is one object. Its value points to the declaration's Go type.
type entry struct {
	key
	value any
}

// A table holds the objects of one declaration. Its zero value is empty, and safe for concurrent use.
// It is always in order, so that reading one namespace costs the same whatever the others hold.
type table struct {
	mu sync.RWMutex
	// namespaces has the keys of byNamespace, sorted.
	namespaces []string
	// byNamespace has the entries of each namespace that has any, sorted by name.
	byNamespace map[string][]entry
	// clusterScoped says that an object with no namespace has been seen.
	clusterScoped bool
	// change is a new pointer after each change. Unlike a count, it differs between tables too.
	change *byte
}

// find returns the entries of k's namespace, and k's place among them.
func (t *table) find(k key) (entries []entry, place int, found bool) {
	entries = t.byNamespace[k.namespace]
	place, found = slices.BinarySearchFunc(entries, k.name, func(e entry, name string) int {
		return cmp.Compare(e.name, name)
	})
	return entries, place, found
}

func (t *table) put(e entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.change = new(byte)
	t.clusterScoped = e.namespace == ""
	entries, place, found := t.find(e.key)
	if found {
		entries[place] = e
		return
	}
	if t.byNamespace == nil {
		t.byNamespace = map[string][]entry{}
	}
	t.byNamespace[e.namespace] = slices.Insert(entries, place, e)
	if place, found := slices.BinarySearch(t.namespaces, e.namespace); !found {
		t.namespaces = slices.Insert(t.namespaces, place, e.namespace)
	}
}

func (t *table) delete(k key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	entries, place, found := t.find(k)
	if !found {
		return
	}
	t.change = new(byte)
	if len(entries) > 1 {
		t.byNamespace[k.namespace] = slices.Delete(entries, place, place+1)
		return
	}
	delete(t.byNamespace, k.namespace)
	place, _ = slices.BinarySearch(t.namespaces, k.namespace)
	t.namespaces = slices.Delete(t.namespaces, place, place+1)
}

// replace takes over the objects of other, all at once.
func (t *table) replace(other *table) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.namespaces = other.namespaces
	t.byNamespace = other.byNamespace
	t.clusterScoped = other.clusterScoped
	t.change = new(byte)
}

func (t *table) get(k key) any {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if entries, place, found := t.find(k); found {
		return entries[place].value
	}
	return nil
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

// listOf returns the objects in namespace, or with "" in all of them, but for the hidden one.
func listOf[T any](t *table, namespace string, hidden key) []*T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	namespaces := t.namespaces
	if namespace != "" {
		namespaces = []string{namespace}
	}
	count := 0
	for _, namespace := range namespaces {
		count += len(t.byNamespace[namespace])
	}
	objects := make([]*T, 0, count)
	for _, namespace := range namespaces {
		for _, e := range t.byNamespace[namespace] {
			if e.key != hidden {
				objects = append(objects, e.value.(*T))
			}
		}
	}
	return objects
}

package fieldvalue

import (
	"reflect"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A step tries each possible end of a key, and a comparison may read all that is below it.
const maxPath, maxSteps = 1024, 32

// A place is where a path has led so far.
type place struct {
	// old and updated are JSON values, and nil where an object has none.
	old, updated any
	// goType is nil where the type could hold any JSON.
	goType reflect.Type
	// mergeKey is the key of a list's items, if the list's field has a tag that says so.
	mergeKey string

	oldPath   string
	inNewItem bool
}

// follow returns the end of path. It is not ok if the objects could have no such field.
func (u *Update) follow(path string) (p place, ok bool) {
	if path == "" || len(path) > maxPath {
		return p, false
	}
	p = u.root
	rest := path
	for steps := 0; rest != "" && steps < maxSteps; steps++ {
		key, after := p.cutKey(rest)
		if items, isList := p.updated.([]any); isList {
			walked := path[:len(path)-len(rest)]
			p, ok = u.item(p, walked, items, key)
		} else {
			p.oldPath += rest[:len(rest)-len(after)]
			p, ok = p.member(key)
		}
		if !ok {
			return p, false
		}
		rest = after
	}
	p.oldPath += rest
	return p, true
}

// cutKey splits off the first step of path, which is "key", ".key" or "[key]". A key
// such as example.com/team has dots of its own, so the longest key that fits is taken.
func (p place) cutKey(path string) (key, rest string) {
	if inside, ok := strings.CutPrefix(path, "["); ok {
		key, rest, _ = strings.Cut(inside, "]")
		return key, rest
	}
	path = strings.TrimPrefix(path, ".")
	if p.goType != nil && p.goType.Kind() == reflect.Map && p.goType.Elem().Kind() == reflect.String {
		return path, ""
	}
	members, _ := p.updated.(map[string]any)
	shortest := len(path)
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if _, ok := members[path[:end]]; ok {
			return path[:end], path[end:]
		}
		shortest = end
	}
	return path[:shortest], path[shortest:]
}

// member steps into an object, which may be absent as long as its type has such a key.
func (p place) member(key string) (next place, ok bool) {
	updatedMembers, isObject := p.updated.(map[string]any)
	oldMembers, _ := p.old.(map[string]any)
	next = place{old: oldMembers[key], updated: updatedMembers[key], oldPath: p.oldPath, inNewItem: p.inNewItem}
	if p.goType == nil {
		if p.oldPath == "metadata" { // every object's is the same
			next.goType = reflect.TypeFor[metav1.ObjectMeta]()
		}
		// With no type to ask, only the last step of a path may be absent.
		return next, isObject
	}
	switch p.goType.Kind() {
	case reflect.Map:
		next.goType = known(p.goType.Elem())
		return next, true
	case reflect.Struct:
		for _, f := range codec.Fields(p.goType) {
			if f.Key == key {
				next.goType = known(f.Type)
				next.mergeKey = f.Tag.Get("patchMergeKey")
				return next, true
			}
		}
	}
	return next, next.updated != nil
}

// item steps into an item of the updated list, and into the stored item that it was.
func (u *Update) item(list place, listPath string, items []any, index string) (next place, ok bool) {
	i, err := strconv.Atoi(index)
	if err != nil || i < 0 || i >= len(items) {
		return next, false
	}
	oldItems, _ := list.old.([]any)
	if u.origins[listPath] == nil {
		u.origins[listPath] = origins(oldItems, items, list.mergeKey)
	}
	origin := u.origins[listPath][i]

	next = place{updated: items[i], inNewItem: origin == noOrigin}
	next.oldPath = list.oldPath + "[" + strconv.Itoa(origin) + "]"
	if origin != noOrigin {
		next.old = oldItems[origin]
	}
	if list.goType != nil && list.goType.Kind() == reflect.Slice {
		next.goType = known(list.goType.Elem())
	}
	return next, true
}

// known returns t without its pointers, or nil if its fields do not show what JSON it holds.
func known(t reflect.Type) reflect.Type {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Interface || codec.EncodesItself(t) {
		return nil
	}
	return t
}

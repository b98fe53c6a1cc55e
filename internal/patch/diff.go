package patch

import (
	"slices"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/internal/codec"
)

// Diff does to the document what a handler did to a Go value, and reports
// whether that was anything. before is the document decoded, after is the
// handler's copy, and both are pointers to one type.
func (d *Document) Diff(before, after any) (changed bool, err error) {
	defer recoverAbort(&err)
	length := len(d.ops)
	w := differ{doc: d, path: make([]string, 0, 8)}
	w.value(rootView(before), rootView(after), false)
	return len(d.ops) > length, nil
}

func rootView(pointer any) view {
	if u, ok := pointer.(*unstructured.Unstructured); ok {
		return held(u.Object)
	}
	return viewOf(pointer)
}

// A differ walks two views in step. It looks at the document only where they differ.
type differ struct {
	doc   *Document
	path  []string
	lists int // being matched, along path
}

func (d *differ) enter(step string) { d.path = append(d.path, step) }
func (d *differ) leave()            { d.path = d.path[:len(d.path)-1] }

// value edits the document at d.path. custom says that a type above codes itself.
func (d *differ) value(before, after view, custom bool) {
	custom = custom || before.isCustom()
	b, a := before.resolve(), after.resolve()
	switch {
	case b.isObject() && a.isObject() && (!custom || d.holdsObjectOrNothing()):
		if b.is(structShape) {
			d.fields(b, a, custom)
		} else {
			d.entries(b, a, custom)
		}
	case b.is(listShape) && a.is(listShape):
		d.list(b, a, custom)
	case !sameResolved(b, a):
		d.set(a)
	}
}

func (d *differ) holdsObjectOrNothing() bool {
	raw := d.doc.find(d.path)
	return raw.isNull() || raw.isObject()
}

// unchanged spares the walk of a subtree. Asked at every level of a deep
// object, it would take quadratic time.
func (d *differ) unchanged(before, after view) bool {
	return len(d.path) < shallow && same(before, after)
}

func (d *differ) fields(before, after view, custom bool) {
	for i := range before.s.fields {
		f := &before.s.fields[i]
		b, was := f.in(before)
		a, is := f.in(after)
		if !was && !is || was && is && d.unchanged(b, a) {
			continue
		}
		d.enter(f.name)
		switch {
		case was && is, is && f.isStruct && !b.isNull():
			d.value(b, a, custom)
		case is:
			d.set(a)
		case f.isStruct && !a.isNull() && d.hidesFrom(b):
			d.value(b, a, custom) // empty to the handler, but not in the object
		default:
			d.unset()
		}
		d.leave()
	}
}

func (d *differ) hidesFrom(w view) bool {
	raw := d.doc.find(d.path)
	return raw != nil && hides(raw, w)
}

func (d *differ) entries(before, after view, custom bool) {
	var names []string
	for name, b := range before.members() {
		if a, is := after.member(name); !is || !d.unchanged(b, a) {
			names = append(names, name)
		}
	}
	for name := range after.members() {
		if _, was := before.member(name); !was {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range names {
		b, was := before.member(name)
		a, is := after.member(name)
		d.enter(name)
		switch {
		case was && is:
			d.value(b, a, custom)
		case is:
			d.set(a)
		default:
			d.unset()
		}
		d.leave()
	}
}

// set writes w at d.path, inside whichever parents are missing or null.
func (d *differ) set(w view) {
	if len(d.path) == 0 && !w.isObject() {
		fail(errors.New("the handler left no object: return an error to deny"))
	}
	value := appendValue(nil, w, len(d.path))
	path := d.path
	for ; len(path) > 0; path = path[:len(path)-1] {
		step, parent := path[len(path)-1], d.doc.find(path[:len(path)-1])
		if parent.isNull() {
			value = slices.Concat(codec.AppendString([]byte{'{'}, step), []byte{':'}, value, []byte{'}'})
			continue
		}
		if parent.child(step) == nil {
			d.doc.perform(add, path, value)
			return
		}
		break
	}
	d.doc.perform(replace, path, value)
}

func (d *differ) unset() {
	last := len(d.path) - 1
	if d.doc.find(d.path[:last]).child(d.path[last]) != nil {
		d.doc.perform(remove, d.path, nil)
	}
}

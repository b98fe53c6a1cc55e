package patch

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A place is a path into a document. It looks its value up only when asked, so
// that JSON in which nothing changed is not read.
type place struct {
	parent *place
	step   string
	depth  int
	node   *node
	field  *field // the struct field that leads here, if any

	// These hold for all places below as well.
	custom bool // a type codes itself, so the JSON need not be laid out as its value is
	known  bool // there is no unknown field here
	copies int  // how many items around it are being written elsewhere, which the patch does not record
}

func (p *place) child(step string) *place {
	return &place{parent: p, step: step, depth: deeper(p.depth), custom: p.custom, known: p.known, copies: p.copies}
}

func (p *place) item(i int) *place { return p.child(strconv.Itoa(i)) }

func (p *place) member(m member) *place {
	child := p.child(m.name)
	child.field = m.field
	return child
}

// find returns the value at p, or nil. The scans on the way also open the
// values along the path below, which the caller is about to ask for.
func (p *place) find(below ...string) *node {
	if p.node != nil || p.parent == nil {
		return p.node
	}
	if p.depth > shallow {
		below = nil
	}
	parent := p.parent.open(append([]string{p.step}, below...)...)
	if p.field != nil && p.field.AnyCase && parent.isObject() {
		p.step = spellingIn(parent, p.step)
	}
	p.node = parent.child(p.step)
	return p.node
}

// spellingIn returns the last member name of an open object that is name in any case, or else name.
func spellingIn(object *node, name string) string {
	for i := range object.children {
		child := &object.children[i]
		if child.raw != nil && strings.EqualFold(string(child.name), name) {
			name = string(child.name)
		}
	}
	return name
}

// takesMembers reports whether the JSON at p can be edited member by member. A type
// that decodes itself may have read its struct from a string.
func (p *place) takesMembers() bool { return !p.custom || p.find().isNull() || p.find().isObject() }

// open returns the value at p with its children, or nil.
func (p *place) open(below ...string) *node {
	n := p.find(below...)
	n.open(below, p.depth >= shallow)
	return n
}

func (p *place) path() (steps []string) {
	for ; p.parent != nil; p = p.parent {
		steps = append(steps, p.step)
	}
	slices.Reverse(steps)
	return steps
}

func (p *place) String() string { return fmt.Sprintf("%.300s", codec.FieldPath(p.path())) }

package patch

import (
	"slices"
	"strconv"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A node is a valid JSON value that is split into its children only when one of
// them is needed. Whatever is never opened keeps its spelling.
type node struct {
	name     []byte // unquoted; in an object only
	raw      []byte // once open, only its first byte is current; nil: removed
	children []node
	byName   map[string]int // in large objects only
	isOpen   bool
	// isForeign marks a member that the source type of a conversion lacks, and that its function left zero.
	isForeign bool
}

// Objects up to this size are searched without an index.
const smallObject = 32

func (n *node) isObject() bool { return n != nil && n.raw[0] == '{' }
func (n *node) isArray() bool  { return n != nil && n.raw[0] == '[' }
func (n *node) isNull() bool   { return n == nil || n.raw[0] == 'n' }

func (n *node) isContainer() bool { return n.isObject() || n.isArray() }

// open finds the children of n, and in the same scan those of the values along
// path. With all set it opens every descendant, where opening level by level
// would scan each once for every level above it.
func (n *node) open(path []string, all bool) {
	if !n.isContainer() || n.isOpen {
		return
	}
	n.split(n.raw, path, all)
}

// split reads the container that text starts with into n, as open describes, and returns the text after it.
func (n *node) split(text []byte, path []string, all bool) (rest []byte) {
	isObject := text[0] == '{'
	children := make([]node, 0, 16) // on the stack, until their number is known
	var child node                  // declared in the loop, it would escape
	for rest = skipSeparators(text[1:]); rest[0] != '}' && rest[0] != ']'; rest = skipSeparators(rest) {
		child = node{}
		if isObject {
			end := valueLength(rest)
			child.name = codec.Unquote(rest[:end:end])
			rest = skipSeparators(rest[end:])
		}
		switch container := rest[0] == '{' || rest[0] == '['; {
		case container && all:
			rest = child.split(rest, nil, true)
		case container && len(path) > 0 && string(child.name) == path[0]:
			rest = child.split(rest, path[1:], false)
		default:
			end := valueLength(rest)
			child.raw = rest[:end:end]
			rest = rest[end:]
		}
		children = append(children, child)
	}
	rest = rest[1:]
	n.children = append(make([]node, 0, len(children)+1), children...)
	n.raw = text[:len(text)-len(rest)]
	n.isOpen = true
	if isObject {
		n.dropShadowed()
	}
	return rest
}

// dropShadowed keeps the last member of each name, as the API server does.
func (n *node) dropShadowed() {
	if len(n.children) > smallObject {
		n.byName = make(map[string]int, len(n.children))
	}
	for i := range n.children {
		name := n.children[i].name
		if earlier := n.indexOf(string(name), i); earlier >= 0 {
			n.children[earlier].raw = nil
		}
		if n.byName != nil {
			n.byName[string(name)] = i
		}
	}
}

// indexOf finds a member among the first count children, or returns -1.
func (n *node) indexOf(name string, count int) int {
	if n.byName != nil {
		if i, ok := n.byName[name]; ok && n.children[i].raw != nil {
			return i
		}
		return -1
	}
	for i := range n.children[:count] {
		if child := &n.children[i]; string(child.name) == name && child.raw != nil {
			return i
		}
	}
	return -1
}

// child returns the member or item of an open node at step, or nil.
func (n *node) child(step string) *node {
	i := -1
	if n.isObject() {
		i = n.indexOf(step, len(n.children))
	} else if n.isArray() {
		i = arrayIndex(step, len(n.children)-1)
	}
	if i < 0 {
		return nil
	}
	return &n.children[i]
}

// arrayIndex parses an index from 0 to last, or returns -1.
func arrayIndex(step string, last int) int {
	if i, err := strconv.Atoi(step); err == nil && i >= 0 && i <= last {
		return i
	}
	return -1
}

// edit performs one operation on a child of an open node, if it plainly applies.
func (n *node) edit(op verb, step string, value []byte) bool {
	child := n.child(step)
	switch {
	case op == add && n.isArray():
		i := len(n.children)
		if step != "-" {
			i = arrayIndex(step, i)
		}
		if i < 0 {
			return false
		}
		n.children = slices.Insert(n.children, i, node{raw: value})
	case op == add && n.isObject() && child == nil:
		n.children = append(n.children, node{name: []byte(step), raw: value})
		if n.byName != nil {
			n.byName[step] = len(n.children) - 1
		} else if len(n.children) > smallObject {
			n.children = slices.DeleteFunc(n.children, func(c node) bool { return c.raw == nil })
			n.dropShadowed()
		}
	case child == nil:
		return false
	case op == remove && n.isArray():
		i := arrayIndex(step, len(n.children))
		n.children = slices.Delete(n.children, i, i+1)
	case op == remove:
		*child = node{name: child.name}
	default:
		*child = node{name: child.name, raw: value}
	}
	return true
}

// bytes returns the value as it is now.
func (n *node) bytes() []byte {
	if n.isOpen {
		return n.appendTo(make([]byte, 0, len(n.raw)))
	}
	return n.raw
}

func (n *node) appendTo(dst []byte) []byte {
	if !n.isOpen {
		return append(dst, n.raw...)
	}
	dst = append(dst, n.raw[0])
	start := len(dst)
	for i := range n.children {
		child := &n.children[i]
		if child.raw == nil {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		if n.isObject() {
			dst = append(codec.AppendString(dst, string(child.name)), ':')
		}
		dst = child.appendTo(dst)
	}
	if n.isObject() {
		return append(dst, '}')
	}
	return append(dst, ']')
}

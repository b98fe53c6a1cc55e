package patch

import (
	"bytes"
	"iter"
	"slices"
	"strconv"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hookmux/hookmux/internal/codec"
)

// A node is a valid JSON value that is split into its children only when one of
// them is needed. Whatever is never opened keeps its spelling.
type node struct {
	name     []byte // unquoted; in an object only
	raw      []byte // once open, only its first byte is current; nil: removed
	children []node
	byName   map[string]int // in large objects only
	isOpen   bool
}

// Objects up to this size are searched without an index.
const smallObject = 32

func (n *node) isObject() bool { return n != nil && n.raw[0] == '{' }
func (n *node) isArray() bool  { return n != nil && n.raw[0] == '[' }
func (n *node) isNull() bool   { return n == nil || n.raw[0] == 'n' }

type scanner struct {
	jsontext.Decoder
	input bytes.Buffer
}

var scanners = sync.Pool{New: func() any { return new(scanner) }}

// open finds the children of n. With all set it opens their descendants in the
// same scan, where opening level by level would scan them once for each level.
func (n *node) open(all bool) {
	if n.isOpen || !n.isObject() && !n.isArray() {
		return
	}
	s := scanners.Get().(*scanner)
	s.input = *bytes.NewBuffer(n.raw) // the decoder reads a Buffer in place
	s.Reset(&s.input, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	s.split(n, n.raw, all)
	s.input = bytes.Buffer{}
	s.Reset(&s.input)
	scanners.Put(s)
}

func (s *scanner) split(n *node, input []byte, all bool) {
	opening := must(s.ReadToken()).Kind()
	start := s.InputOffset() - 1
	n.children = make([]node, 0, 8)
	for next := s.PeekKind(); next != '}' && next != ']'; next = s.PeekKind() {
		var child node
		if opening == '{' {
			child.name = unquote(must(s.ReadValue()))
			next = s.PeekKind()
		}
		if all && (next == '{' || next == '[') {
			s.split(&child, input, all)
		} else {
			child.raw = must(s.ReadValue())
		}
		n.children = append(n.children, child)
	}
	must(s.ReadToken())
	n.raw, n.isOpen = input[start:s.InputOffset()], true
	if opening == '{' {
		n.dropShadowed()
	}
}

func unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	name, _ := jsontext.AppendUnquote(nil, quoted) // the error only reports U+FFFD
	return name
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

// indexOf finds a member among the first few, or returns -1.
func (n *node) indexOf(name string, few int) int {
	if n.byName != nil {
		if i, ok := n.byName[name]; ok && n.children[i].raw != nil {
			return i
		}
		return -1
	}
	for i := range n.children[:few] {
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

// Members yields the names and values of a valid JSON object, in order.
func Members(object []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		root := node{raw: object}
		root.open(false)
		for _, member := range root.children {
			if member.raw != nil && !yield(string(member.name), member.raw) {
				return
			}
		}
	}
}

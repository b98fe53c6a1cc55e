// Package fieldvalue compares two objects at the paths that field errors name.
package fieldvalue

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A Pair is two objects. It reads each part of them once, however often it is asked.
type Pair struct {
	a, b  *node
	known map[question]bool
}

type question struct {
	path        string
	mayBeAbsent bool
}

// Compare returns the Pair of two Go values. One that cannot be encoded equals nothing.
func Compare(a, b any) *Pair {
	rawA, errA := json.Marshal(a)
	rawB, errB := json.Marshal(b)
	if errA != nil || errB != nil {
		return nil
	}
	return &Pair{&node{raw: rawA}, &node{raw: rawB}, map[question]bool{}}
}

// SameAt reports whether a path such as spec.containers[0].image has one value in
// both objects, or may be absent and is so from both. A path that is empty, or is
// none of these objects', stands for all of them, but of their metadata only for the
// labels and the annotations.
func (p *Pair) SameAt(path string, mayBeAbsent bool) bool {
	if p == nil {
		return false
	}
	same, ok := p.known[question{path, mayBeAbsent}]
	if ok {
		return same
	}
	a, okA := p.a.find(path)
	b, okB := p.b.find(path)
	switch {
	case path == "":
		same = maps.EqualFunc(p.a.content(), p.b.content(), func(a, b *node) bool { return bytes.Equal(a.raw, b.raw) })
	case okA && okB && (mayBeAbsent || b != nil):
		same = bytes.Equal(a, b)
	default:
		same = p.SameAt("", true)
	}
	p.known[question{path, mayBeAbsent}] = same
	return same
}

type node struct {
	raw      []byte
	children map[string]*node // by key or index
}

func (n *node) content() map[string]*node {
	content := maps.Clone(n.open())
	if metadata := content["metadata"]; metadata != nil {
		delete(content, "metadata")
		for key, value := range metadata.open() {
			if key == "labels" || key == "annotations" {
				content["metadata."+key] = value
			}
		}
	}
	return content
}

func (n *node) open() map[string]*node {
	if n.children != nil {
		return n.children
	}
	n.children = map[string]*node{}
	for name, value := range codec.Members(n.raw) {
		n.children[string(name)] = &node{raw: value}
	}
	var items []json.RawMessage
	if n.raw[0] == '[' && json.Unmarshal(n.raw, &items) == nil {
		for i, item := range items {
			n.children[strconv.Itoa(i)] = &node{raw: item}
		}
	}
	return n.children
}

var index = regexp.MustCompile(`^\[\d+\]`)

// Each step may read all that is below it, and tries each possible end of a key.
const maxPath, maxSteps = 1024, 32

// find returns the value at path, or nil if that is absent. It is not ok if the
// path leads nowhere from the root, gives a list no index, or goes into a scalar.
func (n *node) find(path string) (value []byte, ok bool) {
	if len(path) > maxPath {
		return nil, false
	}
	for steps := 0; path != "" && steps < maxSteps; steps++ {
		if n.raw[0] != '{' && n.raw[0] != '[' {
			return nil, string(n.raw) == "null"
		}
		child, rest := n.step(path)
		if child == nil {
			return nil, steps > 0 && (n.raw[0] == '{' || index.MatchString(path))
		}
		n, path = child, rest
	}
	return n.raw, true
}

// step follows the first key of path. A key may hold dots and brackets, so it is
// the longest beginning that n has.
func (n *node) step(path string) (child *node, rest string) {
	path, closing := strings.TrimPrefix(path, "."), ""
	if inside, ok := strings.CutPrefix(path, "["); ok {
		path, closing = inside, "]"
	}
	for end := len(path); end >= 0; end-- {
		rest, ok := strings.CutPrefix(path[end:], closing)
		if ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			if child := n.open()[path[:end]]; child != nil {
				return child, rest
			}
		}
	}
	return nil, ""
}

package codec

import (
	"bytes"
	"math"
)

const (
	// MaxDecoded limits the maps, lists and structs of one object; its text comes
	// on top. A real object that etcd can store takes a tenth to two thirds of this.
	MaxDecoded = 64 << 20

	// perLevel is the stack that a level of nesting takes, to decode, copy and compare.
	perLevel = 4 << 10
	maxDepth = 10_000
)

// A ceiling is the most that one JSON value can cost anywhere in a type.
type ceiling struct {
	value, object int64 // an object, or a null in its place, costs both
	quantity      bool
	nests         bool // values may nest to any depth
	recursive     bool
}

func ceilingOf(root *layout) (c ceiling) {
	const visiting, done = 1, 2
	state, guessed := map[*layout]int{}, false
	var visit func(l *layout, slot int64)
	visit = func(l *layout, slot int64) {
		if cost := slot + l.own; l.takes('{') && !l.takes('[') {
			c.object = max(c.object, cost+l.perObject+l.perGroup)
		} else {
			c.value, c.object = max(c.value, cost), max(c.object, l.perObject+l.perGroup)
		}
		if c.nests = c.nests || state[l] == visiting; state[l] != 0 {
			return
		}
		state[l] = visiting
		c.quantity, c.recursive, guessed = c.quantity || l.quantity, c.recursive || l.recursive, guessed || l.wide
		for _, field := range l.fields {
			visit(field, 0)
		}
		if l.entry != nil {
			visit(l.entry, l.perEntry)
		}
		if l.item != nil {
			visit(l.item, l.perItem)
		}
		state[l] = done
	}
	if visit(root, 0); guessed {
		c.value = max(c.value, c.object) // encoding/json goes on past a number that stands for an object
	}
	return c
}

// Bound returns a size that the objects in data cannot exceed as values of t. It
// only counts punctuation, so it is quick, and several times too high. It is over
// MaxDecoded whenever data needs a closer look before it is decoded.
func (t *Type) Bound(data []byte) int64 {
	c := &t.ceiling
	if c.recursive || c.quantity && mayHoldCostlyNumber(data) {
		return math.MaxInt64
	}
	count := func(text string) int64 { return int64(bytes.Count(data, []byte(text))) }
	objects, lists := count("{"), count("[")
	values := objects + lists + count(",")
	nulls := values - objects
	if nulls*c.object > MaxDecoded/8 { // counting them takes ten times as long as all the rest
		nulls = count("null")
	}
	size := values*c.value + (objects+nulls)*c.object
	if c.nests {
		size += min(objects+lists, maxDepth) * perLevel
	}
	return size
}

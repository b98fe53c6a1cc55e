package userfile

import (
	"encoding/binary"
	"iter"
	"strconv"
	"strings"
)

// lineLengths tells on which line a byte of compact JSON stood. For each line of the text,
// it has a varint of how many bytes are left of that line.
type lineLengths []byte

func lineLengthsOf(text []byte) (lengths lineLengths) {
	length, inString := uint64(0), false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\n':
			lengths = binary.AppendUvarint(lengths, length)
			length = 0
		case b == '\\':
			i++
			length += 2
		case b == '"':
			inString = !inString
			length++
		case inString || b != ' ' && b != '\t':
			length++
		}
	}
	return lengths
}

// linesBefore counts the lines that end ahead of the byte at offset.
func (lengths lineLengths) linesBefore(offset int) (lines int) {
	for len(lengths) > 0 {
		length, size := binary.Uvarint(lengths)
		offset -= int(length)
		if offset < 0 {
			break
		}
		lengths = lengths[size:]
		lines++
	}
	return lines
}

// LineOf returns the line of a field such as spec.containers[0].image, or else that of the nearest parent
// which the document has. What an alias brings in is on the alias's line.
//
// judged is the decoded object that the field belongs to, in which list items may have moved.
// Those that have a name are found again by it. judged may be nil.
func (d Document) LineOf(field string, judged any) int {
	if field == "" {
		return d.Line
	}
	at := node{text: d.JSON}
	for rest, found := "."+strings.TrimPrefix(field, "."), true; found && rest != ""; {
		if at.text[0] == '[' {
			at, rest, judged, found = at.item(rest, judged)
		} else {
			at, rest, judged, found = at.member(rest, judged)
		}
	}
	return d.Line + d.lines.linesBefore(at.keyOffset)
}

// A node is a value in a document's JSON.
type node struct {
	text   []byte
	offset int
	// keyOffset is inside the value's key. For a list item, it is where that starts.
	keyOffset int
}

// children yields the members of an object by their keys, or the items of a list with no keys.
func (n node) children() iter.Seq2[string, node] {
	return func(yield func(string, node) bool) {
		dec := newDecoder(n.text)
		opening, _ := dec.ReadToken()
		kind := opening.Kind()
		if kind != '{' && kind != '[' {
			return
		}
		for dec.PeekKind() != '}' && dec.PeekKind() != ']' {
			var key string
			if kind == '{' {
				key, _ = scanString(dec)
			}
			keyEnd := n.offset + int(dec.InputOffset())
			value, err := dec.ReadValue()
			if err != nil {
				return
			}
			start := int(dec.InputOffset()) - len(value)
			child := node{text: n.text[start : start+len(value)], offset: n.offset + start, keyOffset: keyEnd - 1}
			if kind == '[' {
				child.keyOffset = child.offset
			}
			if !yield(key, child) {
				return
			}
		}
	}
}

// member takes the first step of path. A key such as example.com/team has dots of its own, so
// the longest one that fits counts. If there is none, it returns n.
func (n node) member(path string, judged any) (next node, rest string, inJudged any, found bool) {
	members, _ := judged.(map[string]any)
	next, rest = n, path
	for key, child := range n.children() {
		if after, ok := cutKey(path, key); ok && len(after) <= len(rest) {
			next, rest, inJudged, found = child, after, members[key], true
		}
	}
	return next, rest, inJudged, found
}

// cutKey takes ".key" or "[key]" from the start of path.
func cutKey(path, key string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path[1:], key)
	if ok && path[0] == '[' {
		return strings.CutPrefix(rest, "]")
	}
	return rest, ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
}

// item is member for a list.
func (n node) item(path string, judged any) (next node, rest string, inJudged any, found bool) {
	digits, rest, _ := strings.Cut(strings.TrimPrefix(path, "["), "]")
	index, err := strconv.Atoi(digits)
	if err != nil || index < 0 {
		return n, path, nil, false
	}
	if items, _ := judged.([]any); index < len(items) {
		inJudged = items[index]
	}
	members, _ := inJudged.(map[string]any)
	name, _ := members["name"].(string)

	next, i := n, 0
	for _, child := range n.children() {
		isNamed := name != "" && child.name() == name
		if i == index && (name == "" || isNamed || child.name() == "") {
			return child, rest, inJudged, true
		}
		if isNamed && !found {
			next, found = child, true
		}
		i++
	}
	return next, rest, inJudged, found
}

func (n node) name() (name string) {
	for key, child := range n.children() {
		if key == "name" {
			name, _ = scanString(newDecoder(child.text))
		}
	}
	return name
}

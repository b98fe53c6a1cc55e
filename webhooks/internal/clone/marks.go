package clone

import (
	"encoding/binary"
	"reflect"
	"slices"
	"strings"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// Marks tell where a list item came from. A Go slice does not record which item
// became which, but a string keeps its address through assignments, sorts and
// DeepCopy, and a string that was computed has a new one.
//
// A mark is an address and a length. A part of a marked string, as strings.Cut
// returns, is therefore a new string, although a prefix keeps the address.
type Marks struct {
	// The marked strings lie in blocks, each string after its length.
	full        []block
	last        strings.Builder
	lastAddress uintptr
	placed      int
}

type block struct {
	address uintptr
	content string
}

// lengthSize is the number of bytes before a marked string that hold its length.
const lengthSize = 4

// Marked copies original, which points to data decoded, or else decodes data again.
// It gives every string inside a list item, empty ones too, an address that only its
// counterpart shares. It leaves out what an interface holds, as no field is unknown to that.
func Marked(original any, data []byte) (copied any, _ *Marks, err error) {
	var c copier
	src := reflect.ValueOf(original).Elem()
	t := codec.TypeOf(src.Type())
	if t.MayKeepInput {
		// A type that decodes itself may point to defaults that the whole program shares.
		src.Set(c.copyOf(src))
	}
	c.marks = new(Marks)
	if !c.shares {
		copied = c.copyOf(src).Addr().Interface()
	}
	if !c.shares {
		return copied, c.marks, nil
	}

	// The value cannot be copied, so a second one is decoded, and both are marked in step.
	copied, err = t.Decode(data)
	if err != nil || c.cycle {
		return copied, c.marks, err
	}
	dst := reflect.ValueOf(copied).Elem()
	dst.Set(new(copier).copyOf(dst))
	c.onlyMark = true
	c.detach(planFor(t.Go), dst, src, 0, false)
	return copied, c.marks, nil
}

// place returns text at a new address.
func (m *Marks) place(text string) string {
	size := lengthSize + max(len(text), 1)
	if m.last.Cap()-m.last.Len() < size {
		m.startBlock(size)
	}
	var length [lengthSize]byte
	binary.LittleEndian.PutUint32(length[:], uint32(len(text)))
	m.last.Write(length[:])
	start := m.last.Len()
	if start == lengthSize {
		m.lastAddress = reflect.ValueOf(m.last.String()).Pointer()
	}
	if text == "" {
		m.last.WriteByte(0) // an empty slice of this byte keeps its address
	} else {
		m.last.WriteString(text)
	}
	m.placed++
	return m.last.String()[start:][:len(text)]
}

// startBlock begins a block with room for at least size bytes.
func (m *Marks) startBlock(size int) {
	if m.last.Len() > 0 {
		m.full = append(m.full, m.lastBlock())
	}
	size = max(size, 2*m.last.Cap(), 512)
	m.last.Reset()
	m.last.Grow(size)
}

func (m *Marks) lastBlock() block { return block{m.lastAddress, m.last.String()} }

// addressOf returns the address of a string that place returned, and 0 for any other string.
func (m *Marks) addressOf(text reflect.Value) uintptr {
	address, length := text.Pointer(), text.Len()
	hasText := func(b block) bool { return b.has(address, length) }
	if hasText(m.lastBlock()) || slices.ContainsFunc(m.full, hasText) {
		return address
	}
	return 0
}

// has reports whether a string of this length was placed at this address.
func (b block) has(address uintptr, length int) bool {
	start := address - b.address // huge for an address before the block
	if start < lengthSize || start >= uintptr(len(b.content)) {
		return false
	}
	placedLength := binary.LittleEndian.Uint32([]byte(b.content[start-lengthSize : start]))
	return int(placedLength) == length
}

// count returns how many strings have been marked. m may be nil.
func (m *Marks) count() int {
	if m == nil {
		return 0
	}
	return m.placed
}

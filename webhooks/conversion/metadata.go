package conversion

import (
	"maps"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/patch"
)

// metadata is an object's metadata as JSON, with the two members that a function
// may edit set apart.
type metadata struct {
	labels, annotations []byte   // nil: absent
	others              [][]byte // runs of members, as they arrived
	edited              bool
}

// readMetadata reads the object that comes next from s, whose input is data.
func readMetadata(s *codec.Scanner, data []byte) (m metadata, err error) {
	m.others = make([][]byte, 0, 3)
	runStart := -1
	for _, err = s.ReadToken(); err == nil && s.PeekKind() != '}'; {
		var name, value []byte
		if name, err = s.ReadValue(); err != nil {
			break
		}
		start := int(s.InputOffset()) - len(name)
		value, err = s.ReadValue()
		switch string(codec.Unquote(name)) {
		case "labels":
			m.labels, runStart = value, -1
		case "annotations":
			m.annotations, runStart = value, -1
		default:
			if runStart < 0 {
				m.others, runStart = append(m.others, nil), start
			}
			m.others[len(m.others)-1] = data[runStart:s.InputOffset()]
		}
	}
	if err == nil {
		_, err = s.ReadToken()
	}
	return m, err
}

func (m *metadata) appendTo(out []byte) []byte {
	out = append(out, '{')
	start := len(out)
	add := func(name string, text []byte) {
		if text == nil {
			return
		}
		if len(out) > start {
			out = append(out, ',')
		}
		out = append(append(out, name...), text...)
	}
	add(`"annotations":`, m.annotations)
	add(`"labels":`, m.labels)
	for _, run := range m.others {
		add("", run)
	}
	return append(out, '}')
}

// edit sets and removes keys of member, which is m's labels or annotations.
func (m *metadata) edit(member *[]byte, set map[string]string, removed []string) error {
	var current map[string]string
	if *member != nil && codec.Unmarshal(*member, &current) != nil {
		return errors.New("its labels or annotations are not a map of strings")
	}
	if current == nil {
		current = map[string]string{}
	}
	maps.Copy(current, set)
	for _, key := range removed {
		delete(current, key)
	}
	room := len(*member) + 128
	if m.edited, *member = true, nil; len(current) > 0 {
		*member = patch.AppendStrings(make([]byte, 0, room), current)
	}
	return nil
}

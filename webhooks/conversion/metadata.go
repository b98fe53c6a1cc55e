package conversion

import (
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
		if value, err = s.ReadValue(); err != nil {
			break
		}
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
	if m.annotations != nil {
		out = append(append(out, `"annotations":`...), m.annotations...)
	}
	if m.labels != nil {
		out = append(append(codec.AppendComma(out), `"labels":`...), m.labels...)
	}
	for _, run := range m.others {
		out = append(codec.AppendComma(out), run...)
	}
	return append(out, '}')
}

// edit sets and removes keys of member, which is m's labels or annotations.
func (m *metadata) edit(member *[]byte, set map[string]string, removed map[string]bool) {
	edited := patch.AppendStrings(append(make([]byte, 0, len(*member)+64), '{'), set)
	s := codec.NewScanner(*member)
	defer s.Close()
	if opening, _ := s.ReadToken(); opening.Kind() == '{' { // or it is absent or null
		for s.PeekKind() == '"' { // it is valid JSON, so nothing fails
			name, _ := s.ReadValue()
			value, _ := s.ReadValue()
			key := codec.Unquote(name)
			if _, isSet := set[string(key)]; !isSet && !removed[string(key)] {
				edited = append(append(append(codec.AppendComma(edited), name...), ':'), value...)
			}
		}
	}
	m.edited, *member = true, keepIf(len(edited) > 1, append(edited, '}'))
}

package codec

import (
	"bytes"
	"sync"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// A Scanner reads JSON in place: the values that it returns point into its input.
type Scanner struct {
	jsontext.Decoder
	input bytes.Buffer
}

var scanners = sync.Pool{New: func() any { return new(Scanner) }}

// NewScanner returns a Scanner for input, which is to be closed.
func NewScanner(input []byte) *Scanner {
	s := scanners.Get().(*Scanner)
	s.input = *bytes.NewBuffer(input) // the decoder does not copy from a Buffer
	s.Reset(&s.input, onePass)
	return s
}

// Close gives s back for reuse.
func (s *Scanner) Close() {
	s.input = bytes.Buffer{}
	s.Reset(&s.input)
	scanners.Put(s)
}

// Unread returns the input of dec from its next value on.
func Unread(dec *jsontext.Decoder) []byte {
	return bytes.TrimLeft(dec.UnreadBuffer(), ",: \t\r\n")
}

// Unquote returns the text of a JSON string, in place if it can.
func Unquote(quoted []byte) []byte {
	if bytes.IndexByte(quoted, '\\') < 0 && utf8.Valid(quoted) {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted) // the error only reports U+FFFD
	return text
}

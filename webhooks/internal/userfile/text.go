package userfile

import (
	"bytes"
	"os"
	"unicode/utf8"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ReadText returns the content of a file as [DecodeText] does.
func ReadText(name string) ([]byte, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return DecodeText(data)
}

// DecodeText returns a copy of data as UTF-8 with no byte order mark.
func DecodeText(data []byte) ([]byte, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err == nil && (!utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0) {
		err = errors.New("the text is not UTF-8: save it as that")
	}
	return data, err
}

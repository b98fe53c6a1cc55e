package userfile

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"github.com/pkg/errors"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	mebibyte = 1 << 20
	// maxFile holds some 10,000 Pods as kubectl prints them in JSON, and 30,000 in YAML.
	maxFile = 256 * mebibyte
)

var errFileTooLarge = errors.Errorf("the file is larger than %d MiB: split it", maxFile/mebibyte)

// ReadText returns the content of a file as [DecodeText] does.
func ReadText(name string) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return readText(file)
}

// DecodeText returns a copy of data as UTF-8 with no byte order mark.
func DecodeText(data []byte) ([]byte, error) {
	return readText(bytes.NewReader(data))
}

// readText gathers blocks, so that it never copies an input that turns out to be endless.
func readText(r io.Reader) ([]byte, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	var blocks [][]byte
	for size := 0; size <= maxFile; size += mebibyte {
		block, err := io.ReadAll(io.LimitReader(decoded, mebibyte))
		if err != nil {
			return nil, err
		}
		if len(block) == 0 {
			return checkUTF8(bytes.Join(blocks, nil))
		}
		blocks = append(blocks, block)
	}
	return nil, errFileTooLarge
}

func checkUTF8(text []byte) ([]byte, error) {
	if !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("the text is not UTF-8: save it as that")
	}
	return text, nil
}

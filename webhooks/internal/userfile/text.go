package userfile

import (
	"bytes"
	"io"
	"os"
	"runtime"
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

var (
	errFileTooLarge = errors.Errorf("the file is larger than %d MiB: split it", maxFile/mebibyte)
	errNotText      = errors.New("the text is not UTF-8: save it as that")
)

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
	const blockSize = 32 << 10
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	var blocks [][]byte
	for size := 0; size <= maxFile; size += blockSize {
		block := make([]byte, blockSize)
		n, err := io.ReadFull(decoded, block)
		blocks = append(blocks, block[:n])
		switch {
		case bytes.IndexByte(block[:n], 0) >= 0:
			return nil, errNotText
		case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
			return join(blocks)
		case err != nil:
			return nil, err
		}
	}
	return nil, errFileTooLarge
}

func join(blocks [][]byte) ([]byte, error) {
	text := bytes.Join(append(blocks, []byte{0}), nil)
	text = text[:len(text)-1] // the spare byte lets withPlainLineEnds end the last line without a copy
	if len(text) > 16*mebibyte {
		// A collection that finds the text alive twice lets the heap grow to four times its size.
		clear(blocks)
		runtime.GC()
	}
	if !utf8.Valid(text) {
		return nil, errNotText
	}
	return text, nil
}

// withPlainLineEnds ends every line of text with LF, where YAML also takes CR and CRLF. It
// overwrites text, which may be large.
func withPlainLineEnds(text []byte) []byte {
	plain := text[:0]
	for len(text) > 0 {
		line, rest, hasCR := bytes.Cut(text, []byte("\r"))
		plain = append(plain, line...)
		if hasCR && !bytes.HasPrefix(rest, []byte("\n")) {
			plain = append(plain, '\n')
		}
		text = rest
	}
	if !bytes.HasSuffix(plain, []byte("\n")) {
		plain = append(plain, '\n')
	}
	return plain
}

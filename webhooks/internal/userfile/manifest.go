package userfile

import (
	"bytes"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/parallel"
)

// maxObject limits one object, both as YAML text and as compact JSON. The API server
// takes 3 MiB, and etcd stores half of that.
const maxObject = 4 * mebibyte

// maxDocuments limits the documents and the items of a file, as the smallest of them costs memory too.
const maxDocuments = 250_000

var (
	errObjectTooLarge = errors.Errorf("the object is larger than %d MiB, which no cluster takes", maxObject/mebibyte)
	errTooMany        = errors.Errorf("the file has over %d documents or items: split it", maxDocuments)
)

// ErrEmpty is for a file with neither an object nor a List.
var ErrEmpty = errors.New("the file holds no object")

// A Document is an object of a file, or else what keeps a part of the file from being read.
type Document struct {
	File string
	Line int // zero for the file as a whole

	APIVersion, Kind string
	// JSON is the object, compact, with its apiVersion and its kind.
	JSON  []byte
	lines lineLengths

	Err error
	// Foreign marks an Err about text that has neither an apiVersion nor a kind, and so
	// may not be meant as a manifest.
	Foreign bool
}

// Place returns "file:line".
func (d Document) Place() string {
	if d.Line == 0 {
		return d.File
	}
	return fmt.Sprintf("%s:%d", d.File, d.Line)
}

// ReadManifest is [ParseManifest] for a file on disk.
func ReadManifest(file string) []Document {
	text, err := ReadText(file)
	if err != nil {
		return []Document{{File: file, Err: err}}
	}
	return parseText(file, text)
}

// ParseManifest returns the objects that r holds, in order, with the items of each List
// in its place. It goes on past a document that it cannot read. file is only a name.
func ParseManifest(file string, r io.Reader) []Document {
	text, err := readText(r)
	if err != nil {
		return []Document{{File: file, Err: err}}
	}
	return parseText(file, text)
}

func parseText(file string, text []byte) []Document {
	whole := chunk{file: file, line: 1, text: withPlainLineEnds(text)}
	parsed, err := parseEach(whole.cutBefore("---"), chunk.parse)
	if err != nil {
		return []Document{{File: file, Err: err}}
	}
	if !slices.ContainsFunc(parsed, func(documents []Document) bool { return documents != nil }) {
		return []Document{{File: file, Err: ErrEmpty, Foreign: true}}
	}
	return slices.Concat(parsed...)
}

// parseEach works in parallel, on about maxObject bytes at a time: parsed YAML
// takes some thirty times the memory of its text.
func parseEach(chunks []chunk, parse func(chunk) []Document) (parsed [][]Document, err error) {
	documents := len(chunks)
	written := 0 // bytes of JSON
	for len(chunks) > 0 && documents <= maxDocuments && written <= maxFile {
		count := batchLength(chunks)
		for _, found := range parallel.Map(chunks[:count], parse) {
			parsed = append(parsed, found)
			documents += max(len(found)-1, 0)
			for _, d := range found {
				written += len(d.JSON)
			}
		}
		chunks = chunks[count:]
	}
	switch {
	case documents > maxDocuments:
		return nil, errTooMany
	case written > maxFile:
		return nil, errors.Wrap(errFileTooLarge, "as JSON, with its aliases written out")
	}
	return parsed, nil
}

// batchLength returns how many of the first chunks fit into maxObject bytes, and at least one.
func batchLength(chunks []chunk) int {
	size := 0
	for i, c := range chunks {
		size += len(c.text)
		if size > maxObject {
			return max(i, 1)
		}
	}
	return len(chunks)
}

// A chunk is a part of a file, with the line on which that part starts.
type chunk struct {
	file string
	line int
	text []byte
}

// from returns the part of c that starts at offset.
func (c chunk) from(offset int) chunk {
	c.line += bytes.Count(c.text[:offset], []byte("\n"))
	c.text = c.text[offset:]
	return c
}

// upTo returns the part of c that ends at offset.
func (c chunk) upTo(offset int) chunk {
	c.text = c.text[:offset]
	return c
}

// cutBefore cuts c ahead of each line that starts with prefix, until there are too many chunks.
func (c chunk) cutBefore(prefix string) (chunks []chunk) {
	mark := []byte("\n" + prefix)
	for {
		end := bytes.Index(c.text, mark) + 1
		if end == 0 || len(chunks) == maxDocuments {
			return append(chunks, c)
		}
		chunks = append(chunks, c.upTo(end))
		c = c.from(end)
	}
}

// skipComments returns c from its first character that is neither space nor comment.
func (c chunk) skipComments() chunk {
	rest := bytes.TrimLeft(c.text, " \t\n")
	for bytes.HasPrefix(rest, []byte("#")) {
		_, rest, _ = bytes.Cut(rest, []byte("\n"))
		rest = bytes.TrimLeft(rest, " \t\n")
	}
	return c.from(len(c.text) - len(rest))
}

// failed reports err at the first line of c.
func (c chunk) failed(err error) []Document {
	return []Document{{File: c.file, Line: c.line, Err: err}}
}

// unparsable reports at line why c cannot be parsed.
func (c chunk) unparsable(line int, err error) []Document {
	mayHaveType := bytes.Contains(c.text, []byte("apiVersion")) || bytes.Contains(c.text, []byte("kind"))
	return []Document{{File: c.file, Line: line, Err: err, Foreign: !mayHaveType}}
}

var separator = regexp.MustCompile(`^---[ \t]*(#.*)?\n`)

// parse reads what stands between two lines of "---". It returns nil if that is only
// comments, and an empty slice for an empty List.
func (c chunk) parse() []Document {
	c = c.from(len(separator.Find(c.text)))
	if bytes.HasPrefix(c.text, []byte("---")) {
		return c.unparsable(c.line, errors.New(`only a comment may follow "---" on its line`))
	}
	// YAML can start with a brace too, but then no JSON value comes first.
	if content := c.skipComments(); bytes.HasPrefix(content.text, []byte("{")) {
		if documents, isJSON := content.parseJSON(); isJSON {
			return documents
		}
	}
	return c.parseYAML()
}

package userfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	yamlnodes "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/parallel"
)

// A Document is an object of a file, or else what keeps a part of it from being read.
type Document struct {
	File   string
	Line   int // zero for the file as a whole
	Object *unstructured.Unstructured
	Err    error
}

// Place returns "file:line".
func (d Document) Place() string {
	if d.Line == 0 {
		return d.File
	}
	return fmt.Sprintf("%s:%d", d.File, d.Line)
}

// ErrEmpty is for a file with neither an object nor a List.
var ErrEmpty = errors.New("the file holds no object")

// ReadManifest is [ParseManifest] for a file on disk.
func ReadManifest(file string) []Document {
	data, err := os.ReadFile(file)
	if err != nil {
		return []Document{{File: file, Err: err}}
	}
	return ParseManifest(file, data)
}

// ParseManifest returns the objects in order, with the items of each List in its place.
// It goes on past a document that it cannot read.
func ParseManifest(file string, data []byte) []Document {
	data, err := DecodeText(data)
	if err != nil {
		return []Document{{File: file, Err: err}}
	}
	// YAML ends a line at CR too.
	data = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(data)) + "\n")
	parsed := parallel.Map(split(chunk{file, 1, data}), chunk.parse)
	if !slices.ContainsFunc(parsed, func(d []Document) bool { return d != nil }) {
		return []Document{{File: file, Err: ErrEmpty}}
	}
	return slices.Concat(parsed...)
}

// A chunk is a part of a file that starts on a line.
type chunk struct {
	file string
	line int
	text []byte
}

func (c chunk) from(offset int) chunk {
	return chunk{c.file, c.line + bytes.Count(c.text[:offset], []byte("\n")), c.text[offset:]}
}

func (c chunk) failed(err error) []Document {
	return []Document{{File: c.file, Line: c.line, Err: err}}
}

// split cuts rest ahead of each line that starts with "---".
func split(rest chunk) (chunks []chunk) {
	for {
		end := bytes.Index(rest.text, []byte("\n---")) + 1
		if end == 0 {
			return append(chunks, rest)
		}
		chunks = append(chunks, chunk{rest.file, rest.line, rest.text[:end]})
		rest = rest.from(end)
	}
}

var (
	separator = regexp.MustCompile(`^---[ \t]*(#.*)?\n`)
	preamble  = regexp.MustCompile(`^(\s|#.*)*`)

	lineOfError = regexp.MustCompile(`^yaml: line (\d+): (.*)`)
	// The YAML library counts the lines of these errors from zero.
	parserError = regexp.MustCompile(`^did not find expected (key|node content|<document start>|'-'|',')`)
	// Errors without a line go on to quote the text, which may be a secret.
	quotation = regexp.MustCompile("(?s)\\s*[:'\"`].*")
)

// parse returns nil for a chunk with only comments, and an empty slice for an empty List.
func (c chunk) parse() []Document {
	if c = c.from(len(separator.Find(c.text))); bytes.HasPrefix(c.text, []byte("---")) {
		return c.failed(errors.New(`only a comment may follow "---" on its line`))
	}
	start := c.from(len(preamble.Find(c.text)))
	if bytes.HasPrefix(start.text, []byte("{")) {
		// YAML starts with a brace too, but then no JSON value comes first.
		if documents, isJSON := start.parseJSON(); isJSON {
			return documents
		}
	}
	if c.lacksSeparator() {
		return start.failed(errors.New(`the document has apiVersion twice: put a line "---" between its objects`))
	}
	text, err := yaml.YAMLToJSON(c.text)
	switch {
	case err != nil:
		cause := quotation.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "")
		if found := lineOfError.FindStringSubmatch(err.Error()); found != nil {
			line, _ := strconv.Atoi(found[1])
			if start.line, cause = c.line+line-1, found[2]; parserError.MatchString(cause) {
				start.line = min(start.line+1, c.from(len(bytes.TrimRight(c.text, "\n"))).line)
			}
		}
		return start.failed(errors.New("not valid YAML or JSON: " + cause))
	case string(text) == "null":
		return nil
	}
	return start.objects(text, c)
}

func (c chunk) parseJSON() (documents []Document, isJSON bool) {
	documents = []Document{}
	for rest := c; len(rest.text) > 0; isJSON = true {
		var value json.RawMessage
		if err := json.NewDecoder(bytes.NewReader(rest.text)).Decode(&value); err != nil {
			if syntax := (*json.SyntaxError)(nil); errors.As(err, &syntax) {
				rest = rest.from(int(syntax.Offset) - 1)
			}
			return append(documents, rest.failed(errors.Wrap(err, "not valid JSON"))...), isJSON
		}
		documents = append(documents, rest.objects(value, chunk{rest.file, rest.line, value})...)
		rest = rest.from(len(value))
		rest = rest.from(len(preamble.Find(rest.text)))
	}
	return documents, true
}

// lacksSeparator finds two objects with no "---" between them, of which YAML
// would silently keep the second. A key that overrides a merged one is no repeat.
func (c chunk) lacksSeparator() bool {
	if bytes.Count(c.text, []byte("apiVersion")) < 2 {
		return false
	}
	err := yamlnodes.Unmarshal(c.text, new(map[string]yamlnodes.Node))
	return err != nil && strings.Contains(err.Error(), `key "apiVersion" already defined`)
}

// objects returns what the JSON value that starts at c holds. source is its text in the file.
func (c chunk) objects(value []byte, source chunk) []Document {
	decoded, err := codec.TypeFor[any]().Decode(value)
	if err != nil {
		return c.failed(err)
	}
	var root yamlnodes.Node
	if _, isList := itemsOf(*decoded.(*any)); isList && yamlnodes.Unmarshal(source.text, &root) == nil && len(root.Content) == 1 {
		root = *root.Content[0] // only for the lines of the items
	}
	return c.flatten([]Document{}, *decoded.(*any), &root, source.line)
}

func itemsOf(value any) (items []any, isList bool) {
	object, _ := value.(map[string]any)
	kind, _ := object["kind"].(string)
	member, hasItems := object["items"]
	items, isList = member.([]any)
	if strings.HasSuffix(kind, "List") {
		return items, isList || hasItems && member == nil
	}
	// kubectl would apply these in place of the object that holds them.
	return items, slices.ContainsFunc(items, func(item any) bool {
		object, _ := item.(map[string]any)
		return object["apiVersion"] != nil && object["kind"] != nil
	})
}

// flatten appends value, or its items. The lines of node, which may be empty, count from firstLine.
func (c chunk) flatten(documents []Document, value any, node *yamlnodes.Node, firstLine int) []Document {
	object, ok := value.(map[string]any)
	if !ok {
		return append(documents, c.failed(errors.New("want an object with an apiVersion and a kind, got text or a list"))...)
	}
	u := &unstructured.Unstructured{Object: object}
	items, isList := itemsOf(value)
	if !isList {
		if u.GetAPIVersion() == "" || u.GetKind() == "" {
			return append(documents, c.failed(errors.Errorf("want an apiVersion and a kind, got %.64q and %.64q", u.GetAPIVersion(), u.GetKind()))...)
		}
		return append(documents, Document{File: c.file, Line: c.line, Object: u})
	}
	var nodes struct{ Items []yamlnodes.Node }
	_ = node.Decode(&nodes) // without them, each item gets the List's line
	for i, item := range items {
		at, itemNode := c, &yamlnodes.Node{}
		if i < len(nodes.Items) {
			itemNode = &nodes.Items[i]
			at.line = firstLine + itemNode.Line - 1
		}
		// The API server leaves both out of the items of a PodList.
		if o, ok := item.(map[string]any); ok && o["apiVersion"] == nil && o["kind"] == nil {
			o["apiVersion"], o["kind"] = u.GetAPIVersion(), strings.TrimSuffix(u.GetKind(), "List")
		}
		documents = at.flatten(documents, item, itemNode, firstLine)
	}
	return documents
}

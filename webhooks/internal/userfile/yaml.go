package userfile

import (
	"bytes"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"
)

// parseYAML returns the objects of one YAML document, or nil if it is null.
func (c chunk) parseYAML() []Document {
	if len(c.text) > maxObject {
		return c.parseLargeList()
	}
	v, failure := c.toJSON(wholeDocument)
	if failure != nil || string(v.text) == "null" {
		return failure
	}
	return v.objects(typeMeta{}, 0)
}

func wholeDocument(root *yaml.Node) *yaml.Node { return root }

// toJSON parses c, and returns the node that pick chooses as a value, or else a failure.
func (c chunk) toJSON(pick func(root *yaml.Node) *yaml.Node) (value, []Document) {
	var document yaml.Node
	if err := yaml.Unmarshal(c.text, &document); err != nil {
		return value{}, c.invalidYAML(err)
	}
	if len(document.Content) == 0 {
		return value{chunk: chunk{text: []byte("null")}}, nil
	}
	node := pick(document.Content[0])
	start := chunk{file: c.file, line: c.line + node.Line - 1}
	w := newJSONWriter(len(c.text))
	if err := w.writeDocument(node); err != nil {
		return value{}, c.unparsable(start.line, err)
	}
	start.text = w.out
	v, err := scan(start)
	if err != nil { // aliases can nest deeper than JSON may
		return value{}, start.invalidJSON(err)
	}
	return v, nil
}

var (
	lineOfError = regexp.MustCompile(`^yaml: line (\d+): (.*)`)
	// The YAML library counts the lines of these errors from zero.
	parserError = regexp.MustCompile(`^did not find expected (key|node content|<document start>|'-'|',')`)
	// Errors without a line go on to quote the text, which may be a secret.
	quotation = regexp.MustCompile("(?s)\\s*[:'\"`].*")
)

func (c chunk) invalidYAML(err error) []Document {
	const lead = "not valid YAML or JSON: "
	found := lineOfError.FindStringSubmatch(err.Error())
	if found == nil {
		cause := quotation.ReplaceAllString(strings.TrimPrefix(err.Error(), "yaml: "), "")
		return c.unparsable(c.skipComments().line, errors.New(lead+cause))
	}
	number, _ := strconv.Atoi(found[1])
	line := c.line + number - 1
	cause := found[2]
	if parserError.MatchString(cause) {
		lastLine := c.from(len(bytes.TrimRight(c.text, "\n"))).line
		line = min(line+1, lastLine)
	}
	return c.unparsable(line, errors.New(lead+cause))
}

// itemsKey matches the key "items" of a document, and captures the indentation of the first item.
var itemsKey = regexp.MustCompile(`\Aitems: *(?:#.*)?\n(?: *(?:#.*)?\n)*( *)- `)

// parseLargeList reads a document that is too large for one object. If it is a List
// as kubectl prints it, its text is cut into items, and each is parsed by itself.
func (c chunk) parseLargeList() []Document {
	parts := c.cutBefore("items:")
	rest := parts[len(parts)-1]
	found := itemsKey.FindSubmatchIndex(rest.text)
	if found == nil {
		return c.unparsable(c.skipComments().line, errObjectTooLarge)
	}
	before := c.text[:len(c.text)-len(rest.text)]
	dash := string(rest.text[found[2]:found[3]]) + "- "
	rest = rest.from(found[2])
	block := rest.upTo(endOfBlock(rest.text))

	header := c
	header.text = slices.Concat(before, []byte("items: []\n"), rest.text[len(block.text):])
	if len(header.text) > maxObject {
		return c.failed(errObjectTooLarge)
	}
	list, failure := header.toJSON(wholeDocument)
	if failure != nil {
		return failure
	}
	parseItem := func(item chunk) []Document { return item.parseItem(list.itemType()) }
	parsed, err := parseEach(block.cutBefore(dash), parseItem)
	if err != nil {
		return c.failed(err)
	}
	return slices.Concat(parsed...)
}

// endOfBlock returns the offset of the first line that starts the document's next key.
func endOfBlock(text []byte) (offset int) {
	for line := range bytes.Lines(text) {
		if !strings.ContainsRune(" \t\n#-", rune(line[0])) {
			break
		}
		offset += len(line)
	}
	return offset
}

// parseItem reads a YAML sequence that is a part of a List's items.
func (c chunk) parseItem(inherited typeMeta) []Document {
	if len(c.text) > maxObject {
		return c.failed(errObjectTooLarge)
	}
	v, failure := c.toJSON(func(sequence *yaml.Node) *yaml.Node {
		if len(sequence.Content) == 1 {
			return sequence.Content[0]
		}
		// An item whose dash stands alone on its line has stayed with the item before it.
		key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: "items"}
		return &yaml.Node{Kind: yaml.MappingNode, Line: sequence.Line, Content: []*yaml.Node{key, sequence}}
	})
	if failure != nil {
		failure[0].Foreign = false
		return failure
	}
	return v.objects(inherited, 1)
}

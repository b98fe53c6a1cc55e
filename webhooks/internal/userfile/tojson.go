package userfile

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/pkg/errors"
	"go.yaml.in/yaml/v3"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

const (
	// maxGrowth is how many times its own size a document may become through aliases.
	maxGrowth = 64
	// maxDepth is the API server's own limit. It also stops an alias to its own parent.
	maxDepth = 10_000
)

var (
	errAliases = errors.Errorf("aliases make the document over %d times as large, or larger than %d MiB",
		maxGrowth, maxObject/mebibyte)
	errNoSeparator = errors.New(`the document has apiVersion twice: put a line "---" between its objects`)
)

// A jsonWriter gives YAML the meaning that it has for kubectl, which reads YAML 1.1.
// kubectl's own converter would do, but it tells no lines, and it expands aliases
// without a limit on their size.
type jsonWriter struct {
	out []byte
	// line is the one of the YAML that out has reached. Keys and items keep their lines.
	line int

	limit  int // on the output and the merged members together
	merged int
}

func newJSONWriter(textSize int) *jsonWriter {
	// Quotes make the JSON of a document with no aliases up to twice as large.
	limit := min(maxGrowth*textSize, maxObject+2*textSize)
	return &jsonWriter{out: make([]byte, 0, textSize), limit: limit}
}

func (w *jsonWriter) writeDocument(root *yaml.Node) error {
	w.line = root.Line
	if root.Kind != yaml.MappingNode {
		return w.write(root, 0)
	}
	// Of two objects with no "---" between them, YAML would silently keep the second.
	versions := 0
	for pair := range slices.Chunk(root.Content, 2) {
		if pair[0].Value == "apiVersion" {
			versions++
		}
	}
	if versions > 1 {
		return errNoSeparator
	}
	return w.write(root, 0)
}

func (w *jsonWriter) checkLimits(depth int) error {
	if depth > maxDepth || len(w.out)+w.merged > w.limit {
		return errAliases
	}
	return nil
}

func (w *jsonWriter) write(node *yaml.Node, depth int) error {
	if err := w.checkLimits(depth); err != nil {
		return err
	}
	switch node = resolve(node); node.Kind {
	case yaml.MappingNode:
		return w.writeMapping(node, depth)
	case yaml.SequenceNode:
		return w.writeSequence(node, depth)
	default:
		return w.writeScalar(node)
	}
}

// startElement writes what goes ahead of a member or an item.
func (w *jsonWriter) startElement(line int) {
	w.out = codec.AppendComma(w.out)
	for ; w.line < line; w.line++ {
		w.out = append(w.out, '\n')
	}
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (w *jsonWriter) writeSequence(sequence *yaml.Node, depth int) error {
	w.out = append(w.out, '[')
	for _, item := range sequence.Content {
		w.startElement(item.Line)
		if err := w.write(item, depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, ']')
	return nil
}

type member struct {
	name  string
	line  int
	value *yaml.Node
}

// writeMapping keeps the last of the members that have one name.
func (w *jsonWriter) writeMapping(mapping *yaml.Node, depth int) error {
	members, err := w.appendMembers(make([]member, 0, len(mapping.Content)/2), mapping, depth)
	if err != nil {
		return err
	}
	last := make(map[string]int, len(members))
	for i, m := range members {
		last[m.name] = i
	}
	w.out = append(w.out, '{')
	for i, m := range members {
		if last[m.name] != i {
			continue
		}
		w.startElement(m.line)
		w.out = codec.AppendString(w.out, m.name)
		w.out = append(w.out, ':')
		if err := w.write(m.value, depth+1); err != nil {
			return err
		}
	}
	w.out = append(w.out, '}')
	return nil
}

// appendMembers appends those of mapping, with what each merge key brings in that key's place.
func (w *jsonWriter) appendMembers(members []member, mapping *yaml.Node, depth int) ([]member, error) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		var err error
		if key, value := pair[0], pair[1]; key.Tag == "!!merge" {
			first := len(members)
			members, err = w.appendMerged(members, value, depth+1)
			for i := first; i < len(members); i++ {
				members[i].line = key.Line
			}
		} else {
			var name string
			name, err = nameOf(resolve(key))
			members = append(members, member{name, key.Line, value})
		}
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

func (w *jsonWriter) appendMerged(members []member, value *yaml.Node, depth int) ([]member, error) {
	sources := []*yaml.Node{value}
	if value.Kind == yaml.SequenceNode {
		sources = value.Content
	}
	for _, source := range slices.Backward(sources) { // the first of them wins
		source = resolve(source)
		if source.Kind != yaml.MappingNode {
			return nil, errors.New("not valid YAML or JSON: a merge key takes a map or a list of maps")
		}
		w.merged += 1 + len(source.Content)
		err := w.checkLimits(depth)
		if err == nil {
			members, err = w.appendMembers(members, source, depth)
		}
		if err != nil {
			return nil, err
		}
	}
	return members, nil
}

func nameOf(key *yaml.Node) (string, error) {
	if isText(key) {
		return key.Value, nil
	}
	if key.Kind != yaml.ScalarNode || key.Tag == "!!null" {
		return "", errors.New("not valid YAML or JSON: invalid map key")
	}
	name, err := scalarValue(key)
	return fmt.Sprint(name), err
}

func (w *jsonWriter) writeScalar(scalar *yaml.Node) error {
	if isText(scalar) {
		w.out = codec.AppendString(w.out, scalar.Value)
		return nil
	}
	value, err := scalarValue(scalar)
	if err != nil {
		return err
	}
	text, err := json.Marshal(value)
	if err != nil {
		return errors.New("not valid YAML or JSON: JSON has no .inf and no .nan")
	}
	w.out = append(w.out, text...)
	return nil
}

// isText reports whether a scalar stands for its own text. JSON has no type for times.
func isText(scalar *yaml.Node) bool {
	if _, isBoolean := oldBoolean(scalar); isBoolean || scalar.Kind != yaml.ScalarNode {
		return false
	}
	return scalar.Tag == "!!str" || scalar.Tag == "!!timestamp" || scalar.Tag == "!!merge"
}

// oldBoolean reads the words that are booleans in YAML 1.1, and text in YAML 1.2.
func oldBoolean(scalar *yaml.Node) (value, ok bool) {
	if isPlain := scalar.Style == 0; !isPlain && scalar.Tag != "!!bool" {
		return false, false
	}
	switch scalar.Value {
	case "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
		return true, true
	case "n", "N", "no", "No", "NO", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}

func scalarValue(scalar *yaml.Node) (any, error) {
	if boolean, ok := oldBoolean(scalar); ok {
		return boolean, nil
	}
	var value any
	if scalar.Decode(&value) != nil { // the library's error quotes the value
		return nil, errors.Errorf("not valid YAML or JSON: a value does not fit its tag %.32s", scalar.Tag)
	}
	return value, nil
}

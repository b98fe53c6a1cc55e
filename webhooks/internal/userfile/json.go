package userfile

import (
	"bytes"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// maxNesting bounds Lists inside Lists, each level of which is scanned again.
const maxNesting = 10

func newDecoder(text []byte) *jsontext.Decoder {
	// A Decoder reads a bytes.Buffer in place.
	return jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowDuplicateNames(true))
}

// parseJSON reads a stream of JSON values. isJSON is false if the first one is not valid.
func (c chunk) parseJSON() (documents []Document, isJSON bool) {
	documents = []Document{}
	for rest := c; len(rest.text) > 0; isJSON = true {
		v, err := scan(rest)
		if err != nil {
			tooLargeForYAML := len(c.text) > maxObject
			return append(documents, rest.invalidJSON(err)...), isJSON || tooLargeForYAML
		}
		documents = append(documents, v.objects(typeMeta{}, 0)...)
		if len(documents) > maxDocuments {
			return c.failed(errTooMany), true
		}
		rest = rest.from(len(v.text)).skipComments()
	}
	return documents, true
}

// invalidJSON leaves out the library's text, which quotes the input.
func (c chunk) invalidJSON(err error) []Document {
	if errors.Is(err, errTooMany) {
		return c.failed(err)
	}
	line := c.line
	var syntax *jsontext.SyntacticError
	if errors.As(err, &syntax) {
		line = c.from(min(int(syntax.ByteOffset), len(c.text)-1)).line
	}
	return c.unparsable(line, errors.New("not valid JSON"))
}

type typeMeta struct{ apiVersion, kind string }

// A value is one JSON value, with the members that say what it is.
type value struct {
	chunk
	typeMeta
	hasItems bool // as an array, or null
	items    []chunk
}

// scan reads the JSON value at the start of c.
func scan(c chunk) (value, error) {
	v := value{chunk: c}
	dec := newDecoder(c.text)
	var err error
	if dec.PeekKind() == '{' {
		err = v.scanMembers(dec)
	} else {
		err = dec.SkipValue()
	}
	v.chunk = c.upTo(int(dec.InputOffset()))
	return v, err
}

func (v *value) scanMembers(dec *jsontext.Decoder) error {
	_, err := dec.ReadToken()
	for err == nil {
		var name jsontext.Token
		name, err = dec.ReadToken()
		if err != nil || name.Kind() == '}' {
			break
		}
		switch name.String() {
		case "apiVersion":
			v.apiVersion, err = scanString(dec)
		case "kind":
			v.kind, err = scanString(dec)
		case "items":
			err = v.scanItems(dec)
		default:
			_, err = dec.ReadValue()
		}
	}
	return err
}

// scanString returns "" for a value that is no string.
func scanString(dec *jsontext.Decoder) (string, error) {
	if dec.PeekKind() != '"' {
		return "", dec.SkipValue()
	}
	token, err := dec.ReadToken()
	return token.String(), err
}

func (v *value) scanItems(dec *jsontext.Decoder) error {
	kind := dec.PeekKind()
	v.hasItems = kind == '[' || kind == 'n'
	v.items = nil
	if kind != '[' {
		return dec.SkipValue()
	}
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	rest := v.chunk
	for dec.PeekKind() != ']' {
		item, err := dec.ReadValue()
		if err != nil {
			return err
		}
		if len(v.items) == maxDocuments {
			return errTooMany
		}
		start := int(dec.InputOffset()) - len(item)
		passed := len(v.text) - len(rest.text)
		rest = rest.from(start - passed)
		v.items = append(v.items, rest.upTo(len(item)))
	}
	_, err := dec.ReadToken()
	return err
}

func isObject(c chunk) bool { return c.text[0] == '{' }

// isList follows kubectl, which sends the items of a document of any kind in its place.
func (v value) isList() bool {
	return v.hasItems && strings.HasSuffix(v.kind, "List") || slices.ContainsFunc(v.items, isObject)
}

// itemType is for the items that do not say what they are, such as those of a PodList.
func (list typeMeta) itemType() typeMeta {
	return typeMeta{list.apiVersion, strings.TrimSuffix(list.kind, "List")}
}

// objects returns v, or its items. If v has neither an apiVersion nor a kind, it gets inherited.
func (v value) objects(inherited typeMeta, nesting int) []Document {
	if !isObject(v.chunk) {
		err := errors.New("want an object with an apiVersion and a kind, got text or a list")
		return []Document{{File: v.file, Line: v.line, Err: err, Foreign: inherited == typeMeta{}}}
	}
	inherits := v.typeMeta == typeMeta{}
	if inherits {
		v.typeMeta = inherited
	}
	if !v.isList() {
		return v.object(inherits)
	}
	if nesting == maxNesting {
		return v.failed(errors.Errorf("the Lists are nested over %d deep", maxNesting))
	}
	documents := []Document{}
	for _, item := range v.items {
		scanned, err := scan(item) // as a part of v it is valid, but it may have too many items of its own
		documents = append(documents, scanned.objects(v.itemType(), nesting+1)...)
		if err != nil || len(documents) > maxDocuments {
			return v.failed(errTooMany)
		}
	}
	return documents
}

// asWritten has formatting take away only the spaces.
var asWritten = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.PreserveRawStrings(true))

func (v value) object(addType bool) []Document {
	if v.apiVersion == "" || v.kind == "" {
		err := errors.Errorf("want an apiVersion and a kind, got %.64q and %.64q", v.apiVersion, v.kind)
		return []Document{{File: v.file, Line: v.line, Err: err, Foreign: v.typeMeta == typeMeta{}}}
	}
	compact, _ := jsontext.AppendFormat(nil, v.text, asWritten) // it was scanned
	if addType {
		compact = codec.AppendComma(compact[:len(compact)-1])
		compact = codec.AppendString(append(compact, `"apiVersion":`...), v.apiVersion)
		compact = codec.AppendString(append(compact, `,"kind":`...), v.kind)
		compact = append(compact, '}')
	}
	if len(compact) > maxObject {
		return v.failed(errObjectTooLarge)
	}
	lines := lineLengthsOf(v.text)
	return []Document{{File: v.file, Line: v.line, APIVersion: v.apiVersion, Kind: v.kind, JSON: compact, lines: lines}}
}

// Package paging lists the objects of a resource as JSON, in pages that it sizes by their bytes.
package paging

import (
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A page is sized to hold about pageBytes, going by the page before it.
const (
	firstPage   = 20
	largestPage = 500
	pageBytes   = 4 << 20
)

// Root returns the path under which the API server has the resources of a group's version.
func Root(v schema.GroupVersion) string {
	if v.Group == "" {
		return path.Join("api", v.Version)
	}
	return path.Join("apis", v.Group, v.Version)
}

// Get returns a request for the objects of a resource, in a namespace or with "" in all of them.
func Get(client rest.Interface, r schema.GroupVersionResource, namespace string) *rest.Request {
	request := client.Get().AbsPath(Root(r.GroupVersion())).Resource(r.Resource)
	return request.NamespaceIfScoped(namespace, namespace != "")
}

// NewDecoder returns a decoder for a stream from the API server. It leaves the judging of
// an object's names and strings to whoever decodes that object.
func NewDecoder(stream io.Reader) *jsontext.Decoder {
	return jsontext.NewDecoder(stream, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// A Pager is a place in a list. It starts at the first page.
type Pager struct {
	// Kind is that of the objects. If it is empty, the list's own kind has to tell.
	Kind schema.GroupVersionKind
	// Continue is the token for the next page. After Read, it is empty if that page was the last.
	Continue string
	// Version is the resource version of the list, after Read.
	Version string

	limit int
}

// Next has a request from Get ask for the next page.
func (p *Pager) Next(request *rest.Request) *rest.Request {
	if p.limit == 0 {
		p.limit = firstPage
	}
	if p.Continue != "" {
		request.Param("continue", p.Continue)
	}
	return request.Param("limit", strconv.Itoa(p.limit))
}

// Read passes each item of a page to take, as it arrives, and then moves p on. An item is take's
// to keep. It has an apiVersion and a kind, which those in the list of a built-in kind lack.
func (p *Pager) Read(page io.Reader, take func(item []byte) error) error {
	dec := NewDecoder(page)
	if err := enter(dec, '{'); err != nil {
		return err
	}
	kind := p.Kind
	var metadata metav1.ListMeta
	var count int
	for dec.PeekKind() != '}' {
		name, err := dec.ReadToken()
		if err != nil {
			return err
		}
		switch member := name.String(); {
		case member == "items" && dec.PeekKind() == '[':
			count, err = readItems(dec, headOf(kind), take)
		case member == "metadata":
			err = ReadInto(dec, &metadata)
		case member == "kind" && kind.Kind == "":
			err = ReadInto(dec, &kind.Kind)
			kind.Kind = strings.TrimSuffix(kind.Kind, "List")
		default:
			err = dec.SkipValue()
		}
		if err != nil {
			return err
		}
	}
	p.Continue = metadata.Continue
	p.Version = metadata.ResourceVersion
	fitting := max(pageBytes*int64(count)/dec.InputOffset(), 1)
	p.limit = int(min(fitting, 4*int64(p.limit), largestPage))
	return nil
}

// headOf returns the start of an object of kind, up to its other members. A list of custom
// resources names its kind only after its items, which name their own.
func headOf(kind schema.GroupVersionKind) []byte {
	if kind.Kind == "" {
		return []byte("{")
	}
	apiVersion := codec.AppendString(nil, kind.GroupVersion().String())
	return fmt.Appendf(nil, `{"apiVersion":%s,"kind":%s,`, apiVersion, codec.AppendString(nil, kind.Kind))
}

func readItems(dec *jsontext.Decoder, head []byte, take func(item []byte) error) (count int, err error) {
	if err := enter(dec, '['); err != nil {
		return 0, err
	}
	for ; dec.PeekKind() != ']'; count++ {
		item, err := dec.ReadValue()
		if err != nil {
			return 0, err
		}
		if item.Kind() != '{' {
			return 0, errNoList
		}
		if err := take(slices.Concat(head, item[1:])); err != nil {
			return 0, err
		}
	}
	_, err = dec.ReadToken()
	return count, err
}

var errNoList = errors.New("the answer is not a list of objects")

func enter(dec *jsontext.Decoder, opening jsontext.Kind) error {
	token, err := dec.ReadToken()
	if err == nil && token.Kind() != opening {
		return errNoList
	}
	return err
}

// ReadInto decodes the next value of dec into one of the library's own types.
// At the end of the stream it returns io.EOF.
func ReadInto(dec *jsontext.Decoder, v any) error {
	value, err := dec.ReadValue()
	if err != nil {
		return err
	}
	return codec.Unmarshal(value, v)
}

package cli

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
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
	// maxExpiries is how often a list goes on after its continue token has expired.
	maxExpiries = 10
)

// A listing is the objects of one resource, in a namespace or with "" in all of them.
type listing struct {
	client    rest.Interface
	resource  schema.GroupVersionResource
	kind      string
	namespace string
}

// eachItem passes the items to take, one at a time.
func (l listing) eachItem(ctx context.Context, take func(item []byte) error) error {
	return l.eachPage(ctx, func(items []jsontext.Value) error {
		for _, item := range items {
			if err := take(item); err != nil {
				return err
			}
		}
		return nil
	})
}

// eachPage passes the items to take, a page at a time, while it fetches the next page.
// If the continue token expires, items may come twice.
func (l listing) eachPage(ctx context.Context, take func(items []jsontext.Value) error) error {
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan []jsontext.Value)
	group.Go(func() error {
		defer close(pages)
		return l.fetch(ctx, pages)
	})
	group.Go(func() error {
		for items := range pages {
			if err := take(items); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func (l listing) fetch(ctx context.Context, pages chan<- []jsontext.Value) error {
	limit := firstPage
	var token string
	var expiries int
	for {
		body, err := get(ctx, l.request(limit, token))
		if next, expired := afterExpiry(err); expired && expiries < maxExpiries {
			token = next
			expiries++
			continue
		}
		if err != nil {
			return err
		}
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []jsontext.Value `json:"items"`
		}
		if err := codec.Unmarshal(body, &page); err != nil {
			return err
		}
		l.nameKind(page.Items)
		select {
		case pages <- page.Items:
		case <-ctx.Done():
			return ctx.Err()
		}
		token = page.Metadata.Continue
		if token == "" {
			return nil
		}
		fitting := max(pageBytes*len(page.Items)/len(body), 1)
		limit = min(fitting, 4*limit, largestPage)
	}
}

// nameKind has each item say what it is, which those in the list of a built-in kind do not.
func (l listing) nameKind(items []jsontext.Value) {
	apiVersion := codec.AppendString(nil, l.resource.GroupVersion().String())
	head := fmt.Appendf(nil, `{"apiVersion":%s,"kind":%s,`, apiVersion, codec.AppendString(nil, l.kind))
	for i, item := range items {
		items[i] = slices.Concat(head, item[1:])
	}
}

func (l listing) request(limit int, token string) *rest.Request {
	root := path.Join("apis", l.resource.Group, l.resource.Version)
	if l.resource.Group == "" {
		root = path.Join("api", l.resource.Version)
	}
	request := l.client.Get().AbsPath(root).Resource(l.resource.Resource).Param("limit", strconv.Itoa(limit))
	if l.namespace != "" {
		request.Namespace(l.namespace)
	}
	if token != "" {
		request.Param("continue", token)
	}
	return request
}

// afterExpiry returns the token with which the server offers to go on from the same
// place in a newer list, or "" to start again.
func afterExpiry(err error) (token string, expired bool) {
	var status *apierrors.StatusError
	if !errors.As(err, &status) || !apierrors.IsResourceExpired(err) && !apierrors.IsGone(err) {
		return "", false
	}
	return status.ErrStatus.Continue, true
}

// get returns the body, or the error that the server's Status holds.
func get(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

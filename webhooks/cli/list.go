package cli

import (
	"bytes"
	"context"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/paging"
)

// maxExpiries is how often a list goes on after its continue token has expired.
const maxExpiries = 10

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
	pager := paging.Pager{Kind: l.resource.GroupVersion().WithKind(l.kind)}
	var expiries int
	for {
		body, err := get(ctx, pager.Next(paging.Get(l.client, l.resource, l.namespace)))
		if token, expired := afterExpiry(err); expired && expiries < maxExpiries {
			pager.Continue = token
			expiries++
			continue
		}
		if err != nil {
			return err
		}
		var items []jsontext.Value
		err = pager.Read(bytes.NewReader(body), func(item []byte) error {
			items = append(items, item)
			return nil
		})
		if err != nil {
			return err
		}
		select {
		case pages <- items:
		case <-ctx.Done():
			return ctx.Err()
		}
		if pager.Continue == "" {
			return nil
		}
	}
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

package cli

import (
	"cmp"
	"context"
	"path"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A page is sized to hold about pageBytes, going by the one before.
const firstPage, largestPage, pageBytes = 20, 500, 4 << 20

// list passes the items of a resource to take, a page at a time, while it fetches
// the next. If its continue token expires it goes on, and may repeat items.
func list(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource, namespace string, take func(items ...jsontext.Value) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	pages := make(chan []jsontext.Value)
	var fetchErr error
	go func() {
		defer close(pages)
		fetchErr = fetch(ctx, client, resource, namespace, pages)
	}()
	var err error
	for items := range pages {
		if err == nil {
			if err = take(items...); err != nil {
				stop()
			}
		}
	}
	return cmp.Or(err, fetchErr)
}

func fetch(ctx context.Context, client rest.Interface, resource schema.GroupVersionResource, namespace string, pages chan<- []jsontext.Value) error {
	const maxExpiries = 10
	root := path.Join("apis", resource.Group, resource.Version)
	if resource.Group == "" {
		root = path.Join("api", resource.Version)
	}
	for limit, token, expiries := firstPage, "", 0; ; {
		request := client.Get().AbsPath(root).NamespaceIfScoped(namespace, namespace != "").Resource(resource.Resource).Param("limit", strconv.Itoa(limit))
		if token != "" {
			request.Param("continue", token)
		}
		body, err := get(ctx, request)
		var expired *apierrors.StatusError
		if (apierrors.IsResourceExpired(err) || apierrors.IsGone(err)) && errors.As(err, &expired) && expiries < maxExpiries {
			// The server may offer to go on from the same place, in a newer list.
			token, expiries = expired.ErrStatus.Continue, expiries+1
			continue
		}
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []jsontext.Value `json:"items"`
		}
		if err == nil {
			err = codec.Unmarshal(body, &page)
		}
		if err != nil {
			return err
		}
		pages <- page.Items
		if token = page.Metadata.Continue; token == "" {
			return nil
		}
		limit = min(max(pageBytes*len(page.Items)/len(body), 1), 4*limit, largestPage)
	}
}

// get returns the body, or the error that the server's Status holds.
func get(ctx context.Context, request *rest.Request) ([]byte, error) {
	result := request.SetHeader("Accept", "application/json").Do(ctx)
	body, _ := result.Raw()
	return body, result.Error()
}

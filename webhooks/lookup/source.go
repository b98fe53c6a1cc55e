package lookup

import (
	"context"
	"io"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/paging"
)

const (
	// slack is how long the API server may take to begin its answer, on top of the time that the answer is meant to take.
	slack = 10 * time.Second
	// pageTime is the API server's own default limit on a request.
	pageTime = time.Minute
)

// A source makes the requests of one declaration. It reads one object at a time, so
// that the size of a page takes no memory. Each request has a deadline.
type source struct {
	client   rest.Interface
	declared *declaration
	// typeMeta has the objects' kind, which their metadata alone lacks. The first list sets it, if it is needed.
	typeMeta atomic.Pointer[metav1.TypeMeta]
}

// request asks for the objects in namespace. If the declaration needs only their
// metadata, it asks for that, as partialKind.
func (s *source) request(namespace, partialKind string) *rest.Request {
	accept := "application/json"
	if s.declared.needsOnlyMetadata() {
		accept = "application/json;as=" + partialKind + ";g=meta.k8s.io;v=v1," + accept
	}
	return paging.Get(s.client, s.declared.resource, namespace).SetHeader("Accept", accept)
}

func (s *source) listRequest() *rest.Request {
	return s.request(s.declared.namespace, "PartialObjectMetadataList")
}

func (s *source) getRequest(k key) *rest.Request {
	return s.request(k.namespace, "PartialObjectMetadata").Name(k.name).MaxRetries(0)
}

// watchRequest is not retried by client-go, so that each failure counts against the table's health.
func (s *source) watchRequest(version string) *rest.Request {
	request := s.request(s.declared.namespace, "PartialObjectMetadata").MaxRetries(0)
	request.WarningHandler(rest.NoWarnings{}) // the list has given them
	return request.Param("watch", "true").Param("resourceVersion", version)
}

// stream passes the answer to read, and ends the request after limit.
func stream(ctx context.Context, request *rest.Request, limit time.Duration, read func(io.Reader) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	body, err := request.Stream(ctx)
	if err == nil {
		defer body.Close()
		err = read(body)
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errSilent
	}
	return err
}

var errSilent = errors.New("the API server does not answer")

// probe tries all three verbs, since the first miss may come months later. It reports
// only a 403, and a resource that cannot be followed. The list finds any other trouble.
func (s *source) probe(ctx context.Context) error {
	const anyName = "hookmux"
	try := func(request *rest.Request) error {
		return stream(ctx, request, slack, func(io.Reader) error { return nil })
	}
	const selector = "metadata.name=" + anyName
	listErr := try(s.listRequest().MaxRetries(0).Param("fieldSelector", selector).Param("resourceVersion", "0"))
	watchErr := try(s.watchRequest("0").Param("fieldSelector", selector))
	getErr := try(s.getRequest(key{s.declared.namespace, anyName}))
	for _, err := range []error{listErr, watchErr} {
		if apierrors.IsMethodNotSupported(err) {
			const mend = "a cache needs a resource that can be listed and watched (read this one with a client)"
			return mistake{errors.Wrap(err, mend)}
		}
	}
	for _, err := range []error{listErr, watchErr, getErr} {
		if apierrors.IsForbidden(err) {
			return err
		}
	}
	return nil
}

// list returns all the objects, and the resource version to watch from.
func (s *source) list(ctx context.Context) (*table, string, error) {
	if s.declared.needsOnlyMetadata() && s.typeMeta.Load() == nil {
		if err := s.discoverKind(ctx); err != nil {
			return nil, "", err
		}
	}
	objects := &table{}
	pager := paging.Pager{Kind: s.declared.resource.GroupVersion().WithKind("")}
	readPage := func(page io.Reader) error {
		return pager.Read(page, func(item []byte) error { return s.store(objects, item) })
	}
	for {
		if err := stream(ctx, pager.Next(s.listRequest()), pageTime+slack, readPage); err != nil {
			return nil, "", err
		}
		if pager.Continue == "" {
			return objects, pager.Version, nil
		}
	}
}

func (s *source) discoverKind(ctx context.Context) error {
	r := s.declared.resource
	var served metav1.APIResourceList
	request := s.client.Get().AbsPath(paging.Root(r.GroupVersion())).SetHeader("Accept", "application/json")
	read := func(body io.Reader) error { return paging.ReadInto(paging.NewDecoder(body), &served) }
	if err := stream(ctx, request, slack, read); err != nil {
		return err
	}
	for _, resource := range served.APIResources {
		if resource.Name == r.Resource {
			s.typeMeta.Store(&metav1.TypeMeta{APIVersion: r.GroupVersion().String(), Kind: resource.Kind})
			return nil
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{Resource: "resource"}, r.Resource)
}

// watch passes on the events after version. It asks the API server to end the watch after
// duration, and returns nil only if that happens.
func (s *source) watch(
	ctx context.Context, version string, duration time.Duration, apply func(watch.EventType, []byte) error,
) error {
	request := s.watchRequest(version).Param("allowWatchBookmarks", "true")
	request.Param("timeoutSeconds", strconv.Itoa(int(duration.Seconds())))
	began := time.Now()
	err := stream(ctx, request, duration+slack, func(events io.Reader) error { return readEvents(events, apply) })
	if err == nil && time.Since(began) < duration*9/10 { // the two clocks need not run alike
		return errEndedEarly
	}
	return err
}

var errEndedEarly = errors.New("the watch ended early")

func readEvents(events io.Reader, apply func(watch.EventType, []byte) error) error {
	dec := paging.NewDecoder(events)
	for {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object jsontext.Value  `json:"object"`
		}
		err := paging.ReadInto(dec, &event)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Type == watch.Error:
			return errorIn(event.Object)
		}
		if err := apply(event.Type, event.Object); err != nil {
			return err
		}
	}
}

func errorIn(status []byte) error {
	failure := &apierrors.StatusError{}
	if err := codec.Unmarshal(status, &failure.ErrStatus); err != nil {
		return err
	}
	return failure
}

// get returns nil if there is no such object.
func (s *source) get(ctx context.Context, k key, limit time.Duration) (any, error) {
	var found entry
	err := stream(ctx, s.getRequest(k), limit, func(body io.Reader) error {
		object, err := io.ReadAll(body)
		if err == nil {
			found, err = s.decode(object)
		}
		return err
	})
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil, nil
	}
	return found.value, err
}

// store decodes object into t.
func (s *source) store(t *table, object []byte) error {
	e, err := s.decode(object)
	if err == nil {
		t.put(e)
	}
	return err
}

func (s *source) decode(object []byte) (entry, error) {
	if typeMeta := s.typeMeta.Load(); typeMeta != nil {
		var err error
		if object, err = withKind(object, *typeMeta); err != nil {
			return entry{}, err
		}
	}
	return s.declared.decode(object)
}

// withKind gives an object's metadata the object's own kind, in place of PartialObjectMetadata.
func withKind(partial []byte, typeMeta metav1.TypeMeta) ([]byte, error) {
	var object struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        jsontext.Value `json:"metadata"`
	}
	if err := codec.Unmarshal(partial, &object); err != nil {
		return nil, err
	}
	object.TypeMeta = typeMeta
	return codec.Marshal(object)
}

// Package catalog knows which resources a cluster serves.
package catalog

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// Interval is how often to look for a kind that is not installed yet.
const Interval = 2 * time.Second

// A Catalog is what discovery has said the cluster serves. It forgets nothing, so
// an API that is down keeps its rules. It is safe for concurrent use.
//
// client-go's restmapper would not do: to it, a group that fails to answer has no kinds.
type Catalog struct {
	mapper    meta.RESTMapper // the user's, or nil
	discovery discovery.DiscoveryInterface
	warn      func(field, value, message string)

	mu        sync.Mutex
	fetched   time.Time
	failure   error
	kinds     map[schema.GroupKind]schema.GroupVersionResource
	resources map[schema.GroupVersionResource]bool
	unknown   map[string]bool // rules that are not worth another discovery
}

// ErrUnavailable marks a look-up that may succeed later.
var ErrUnavailable = errors.New("discover the cluster's resources")

// New returns a Catalog that finds kinds through mapper, unless that is nil. It calls
// warn when it is asked about something that the cluster lacks.
func New(d discovery.DiscoveryInterface, mapper meta.RESTMapper, warn func(field, value, message string)) *Catalog {
	return &Catalog{
		mapper:    mapper,
		discovery: d,
		warn:      warn,
		kinds:     map[schema.GroupKind]schema.GroupVersionResource{},
		resources: map[schema.GroupVersionResource]bool{},
		unknown:   map[string]bool{},
	}
}

// refresh fails if discovery could not say what group has.
func (c *Catalog) refresh(ctx context.Context, group string) error {
	if time.Since(c.fetched) >= Interval/2 {
		c.fetch(ctx)
	}
	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(c.failure)
	inGroup := func(version schema.GroupVersion) bool { return version.Group == group }
	if c.failure != nil && (!partial || slices.ContainsFunc(slices.Collect(maps.Keys(failed)), inGroup)) {
		return fmt.Errorf("%w: %w", ErrUnavailable, c.failure)
	}
	return nil
}

// discover stops waiting when ctx ends. The discovery client takes no context.
func (c *Catalog) discover(ctx context.Context) ([]*metav1.APIResourceList, error) {
	var lists []*metav1.APIResourceList
	done := make(chan error, 1)
	go func() {
		var err error
		_, lists, err = c.discovery.ServerGroupsAndResources()
		done <- err
	}()
	select {
	case err := <-done:
		return lists, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *Catalog) fetch(ctx context.Context) {
	lists, err := c.discover(ctx)
	c.fetched = time.Now()
	c.failure = err
	for _, list := range lists {
		version, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}
		for _, r := range list.APIResources {
			c.resources[version.WithResource(r.Name)] = true
			if !strings.Contains(r.Name, "/") {
				c.kinds[version.WithKind(r.Kind).GroupKind()] = version.WithResource(r.Name)
			}
		}
	}
}

// Mappings maps a kind that is not installed to nothing, so that the other
// rules need not wait for it.
func (c *Catalog) Mappings(ctx context.Context, kind schema.GroupKind) ([]*meta.RESTMapping, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	mappings, err := c.lookUp(ctx, kind)
	if len(mappings) == 0 && (err == nil || meta.IsNoMatchError(err)) {
		c.warn("kind", kind.String(), "the cluster has no resource of this kind: its handler has no rule until it does")
		return nil, nil
	}
	return mappings, err
}

func (c *Catalog) lookUp(ctx context.Context, kind schema.GroupKind) ([]*meta.RESTMapping, error) {
	if c.mapper != nil {
		mappings, err := c.mapper.RESTMappings(kind)
		if meta.IsNoMatchError(err) {
			meta.MaybeResetRESTMapper(c.mapper)
		} else if err != nil {
			err = fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
		return mappings, err
	}
	var err error
	if _, ok := c.kinds[kind]; !ok {
		err = c.refresh(ctx, kind.Group)
	}
	if resource, ok := c.kinds[kind]; ok {
		return []*meta.RESTMapping{{Resource: resource}}, nil
	}
	return nil, err
}

// OnlyVersion returns the version of a resource that has just one, or else "".
func (c *Catalog) OnlyVersion(ctx context.Context, resource schema.GroupResource) (version string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_ = c.refresh(ctx, resource.Group) // after a failure, what the catalog knew before will do
	for r := range c.resources {
		if r.GroupResource() == resource {
			if version != "" {
				return ""
			}
			version = r.Version
		}
	}
	return version
}

// WarnOfUnknown finds misspelt rules, which the API server accepts and never calls.
func (c *Catalog) WarnOfUnknown(ctx context.Context, entries []registration.Entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range entries {
		for _, rule := range e.Rules {
			for _, resource := range rule.Resources {
				single := rule.Rule
				single.Resources = []string{resource}
				c.warnIfUnknown(ctx, single)
			}
		}
	}
}

func (c *Catalog) warnIfUnknown(ctx context.Context, rule v1.Rule) {
	name := strings.Join(slices.Concat(rule.APIGroups, rule.APIVersions, rule.Resources), " ")
	if c.unknown[name] || c.knows(rule) {
		return
	}
	if err := c.refresh(ctx, rule.APIGroups[0]); err != nil || c.knows(rule) {
		return
	}
	c.unknown[name] = true
	c.warn("rule", strings.TrimSpace(name),
		"the cluster has no such resource, so this rule matches nothing: check its spelling")
}

func (c *Catalog) knows(rule v1.Rule) bool {
	for r := range c.resources {
		if rulematch.TargetOf(r.Group, r.Resource).CoveredBy(rule) && rulematch.ListCovers(rule.APIVersions, r.Version) {
			return true
		}
	}
	return false
}

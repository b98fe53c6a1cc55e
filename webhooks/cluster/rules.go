package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/catalog"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// rules knows what this replica wants of the configurations, and writes that while
// it leads. It is safe for concurrent use.
type rules struct {
	wh      *webhooks.WebHook
	callers callers
	journal *journal
	catalog *catalog.Catalog
	// version is a digest of the routes and policies that the replica started with.
	version string
	// newCA returns a bundle for entries that have none. Changing a CA is the certificate's job.
	newCA func() []byte
	// namespaceDeleted stays set, since a later read may fail.
	namespaceDeleted atomic.Bool
}

func newRules(
	wh *webhooks.WebHook, c callers, served discovery.DiscoveryInterface, j *journal, newCA func() []byte,
) *rules {
	routes, _ := json.Marshal(wh.Paths()) // plain data
	return &rules{
		wh:      wh,
		callers: c,
		journal: j,
		catalog: catalog.New(served, c.config.Mapper, j.warnOnce),
		version: digest(routes),
		newCA:   newCA,
	}
}

// wrote reports whether a replica of this version wrote the entries of live.
func (r *rules) wrote(live *registration.Configuration) bool {
	return live.Annotations[versionAnnotation] == r.version
}

// candidacy is the same for replicas that would write the same rules to the same place, in
// the same way.
func (r *rules) candidacy() string {
	place := fmt.Sprint(r.callers.config.Host(), " ", r.callers.adopt != nil)
	for _, c := range r.callers.configurations() {
		place += " " + c.name
	}
	return r.version + "-" + digest([]byte(place))
}

// wanted is the rules at one moment. It has either a set and spare, or an adoption.
type wanted struct {
	goals    []goal
	set      *manifest.Set
	spare    sparing
	adoption *adoption
	// types are those that should have entries. The empty one is either.
	types []webhooks.Type
	// due is when to look again for a kind that is not installed yet.
	due time.Time
}

// eachTypeHas reports whether each of w.types has a goal, given by its index, with entries.
func (w wanted) eachTypeHas(entries func(goal int) bool) bool {
	has := map[webhooks.Type]bool{}
	for i, g := range w.goals {
		if entries(i) {
			has[g.pathType] = true
			has[""] = true
		}
	}
	return !slices.ContainsFunc(w.types, func(t webhooks.Type) bool { return !has[t] })
}

func (r *rules) wanted(ctx context.Context) (wanted, error) {
	if r.callers.adopt == nil {
		return r.built(ctx)
	}
	a := newAdoption(r.wh, r.callers.config, *r.callers.adopt, r.newCA())
	return wanted{adoption: a, goals: a.goals(r.callers.client), types: a.types()}, nil
}

// built returns the rules that the routes make.
func (r *rules) built(ctx context.Context) (w wanted, err error) {
	resources := map[schema.GroupKind]schema.GroupResource{}
	config := manifest.Config(r.callers.config)
	config.LateHandlers = true
	config.Mapper = registration.Mapper{Find: func(kind schema.GroupKind) ([]*meta.RESTMapping, error) {
		mappings, err := r.catalog.Mappings(ctx, kind)
		if len(mappings) == 0 {
			w.due = time.Now().Add(catalog.Interval)
		} else {
			resources[kind] = mappings[0].Resource.GroupResource()
		}
		return mappings, err
	}}
	w.set, err = manifest.Build(r.wh, config)
	if err != nil {
		return w, err
	}
	paths := r.wh.Paths()
	metas := [...]*metav1.ObjectMeta{&w.set.Validating.ObjectMeta, &w.set.Mutating.ObjectMeta}
	for i, c := range configurationsIn(w.set) {
		metav1.SetMetaDataAnnotation(metas[i], versionAnnotation, r.version)
		writeRecord(metas[i], handlersAnnotation, countHandlers(c, paths, resources))
		if len(c.Webhooks) > 0 {
			w.types = append(w.types, pathTypes[i])
		}
	}
	w.spare = sparing{set: w.set, paths: paths}
	claim := claimOf(r.callers.client, r.callers.config.ClientConfig("/"))
	w.goals = applyGoals(claim, w.set, w.spare, r.newCA())
	return w, nil
}

// keep is the leader's work.
func (r *rules) keep(ctx context.Context) error {
	var reported []Mismatch
	return loop.Loop{
		Pass:    func(ctx context.Context) (loop.Result, error) { return r.write(ctx, &reported) },
		Watches: append(r.callers.watches(), r.watchNamespace),
		Changed: r.wh.Changed,
		MaxHold: 30 * time.Second,
		Logger:  r.journal.logger,
		Report:  r.journal.report,
	}.Run(ctx)
}

// write is one pass of the leader. reported has the mismatches that the pass before told of.
func (r *rules) write(ctx context.Context, reported *[]Mismatch) (loop.Result, error) {
	if deleted, err := r.withdraw(ctx); deleted {
		return loop.Result{}, err
	}
	wroteCRDs, crdErr := r.callers.pointCRDs(ctx, r.newCA())
	w, err := r.wanted(ctx)
	var entries []registration.Entry
	var wroteRules bool
	if err == nil {
		entries, wroteRules, err = reach(ctx, w.goals)
	}
	result := loop.Result{Wrote: wroteRules || wroteCRDs, Due: w.due}
	if result.Wrote {
		r.journal.logger.WithField("name", r.callers.config.Name).Info("updated the webhook's configurations")
	}
	if err != nil {
		return result, errors.Join(err, crdErr)
	}
	r.catalog.WarnOfUnknown(ctx, entries)
	if w.adoption != nil {
		*reported = w.adoption.report(*reported)
	} else {
		warnOfKeptExpressions(r.journal, w.set, entries)
	}
	return result, crdErr
}

// compare reports whether the cluster has any rules of the webhook, and whether this
// replica would change them. What cannot be read counts as differing.
func (r *rules) compare(ctx context.Context) (hasRules, differ bool) {
	w, err := r.wanted(ctx)
	if err != nil {
		return false, true
	}
	for _, g := range w.goals {
		live, want, err := g.preview(ctx)
		if live == nil {
			differ = differ || g.create
			continue
		}
		hasRules = hasRules || len(live.Webhooks) > 0
		sameEntries := equality.Semantic.DeepEqual(live.Webhooks, want.Webhooks)
		sameVersion := live.Annotations[versionAnnotation] == want.Annotations[versionAnnotation]
		differ = differ || err != nil || !sameEntries || !sameVersion
	}
	return hasRules, differ
}

// infoAt returns the zero value for a path that paths, which are sorted, lack.
func infoAt(paths []webhooks.PathInfo, path string) webhooks.PathInfo {
	byPath := func(p webhooks.PathInfo, path string) int { return strings.Compare(p.Path, path) }
	if i, ok := slices.BinarySearchFunc(paths, path, byPath); ok {
		return paths[i]
	}
	return webhooks.PathInfo{}
}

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

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/catalog"
	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// rules knows what this replica wants of the configurations, and writes that while
// it leads. It is safe for concurrent use.
type rules struct {
	*Reconciler
	version string
	catalog *catalog.Catalog
	// namespaceDeleted stays set, since a later read may fail.
	namespaceDeleted atomic.Bool
}

func newRules(r *Reconciler) *rules {
	routes, _ := json.Marshal(r.WebHook.Paths()) // plain data
	return &rules{Reconciler: r, version: digest(routes), catalog: catalog.New(r.Client.Discovery(), r.Config.Mapper, r.warnOnce)}
}

// candidacy is the same for replicas that would write the same rules to the same place, in
// the same way.
func (r *rules) candidacy() string {
	place := fmt.Sprint(r.config().Host(), " ", r.Adopt != nil)
	for _, c := range r.configurations() {
		place += " " + c.name
	}
	return r.version + "-" + digest([]byte(place))
}

// wanted is the rules at one moment. It has either a set or an adoption.
type wanted struct {
	goals    []goal
	set      *manifest.Set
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
			has[g.pathType], has[""] = true, true
		}
	}
	return !slices.ContainsFunc(w.types, func(t webhooks.Type) bool { return !has[t] })
}

func (r *rules) wanted(ctx context.Context) (w wanted, err error) {
	if r.Adopt != nil {
		w.adoption = newAdoption(r.WebHook, r.config(), *r.Adopt, r.newCA())
		w.goals, w.types = w.adoption.goals(r.Client), w.adoption.types()
		return w, nil
	}
	config, resources := r.Config, map[schema.GroupKind]schema.GroupResource{}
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
	if w.set, err = manifest.Build(r.WebHook, config); err != nil {
		return w, err
	}
	paths := r.WebHook.Paths()
	for i, c := range configurationsIn(w.set) {
		objectMeta := [...]*metav1.ObjectMeta{&w.set.Validating.ObjectMeta, &w.set.Mutating.ObjectMeta}[i]
		metav1.SetMetaDataAnnotation(objectMeta, versionAnnotation, r.version)
		writeRecord(objectMeta, handlersAnnotation, countHandlers(c, paths, resources))
		if len(c.Webhooks) > 0 {
			w.types = append(w.types, pathTypes[i])
		}
	}
	// A path that denies what is unmatched decides before it has a handler too.
	servesOtherwise := w.set.Keep
	w.set.Keep = func(path string) bool {
		info := infoAt(paths, path)
		return info.Routes == nil && registration.Decides(info) || servesOtherwise != nil && servesOtherwise(path)
	}
	w.goals = applyGoals(claimOf(r.Client, r.config().ClientConfig("/")), w.set, r.newCA())
	return w, nil
}

// newCA is only for entries that have none. Changing a CA is the certificate's job.
func (r *rules) newCA() []byte {
	if cas := r.publishedCAs.Load(); cas != nil {
		return *cas
	}
	return nil
}

// keep is the leader's work.
func (r *rules) keep(ctx context.Context) error {
	var reported []Mismatch
	return loop.Loop{
		Pass:    func(ctx context.Context) (loop.Result, error) { return r.write(ctx, &reported) },
		Watches: append(r.watches(), r.watchNamespace), Changed: r.WebHook.Changed,
		MaxHold: 30 * time.Second, Logger: r.logger(), Report: r.report,
	}.Run(ctx)
}

func (r *rules) write(ctx context.Context, reported *[]Mismatch) (result loop.Result, err error) {
	if deleted, err := r.withdraw(ctx); deleted {
		return result, err
	}
	wroteCRDs, crdErr := r.pointCRDs(ctx, r.newCA())
	w, err := r.wanted(ctx)
	var entries []registration.Entry
	if err == nil {
		entries, result.Wrote, err = reach(ctx, w.goals)
	}
	if result.Wrote, result.Due = result.Wrote || wroteCRDs, w.due; result.Wrote {
		r.logger().WithField("name", r.Config.Name).Info("updated the webhook's configurations")
	}
	if err == nil {
		r.catalog.WarnOfUnknown(ctx, entries)
	}
	if err == nil && w.adoption != nil {
		*reported = w.adoption.report(*reported)
	}
	return result, errors.Join(err, crdErr)
}

// wouldChange reports whether the cluster enforces rules other than this replica's.
// Once there has been a leader, that includes having none.
func (r *rules) wouldChange(ctx context.Context, hadLeader bool) bool {
	w, err := r.wanted(ctx)
	enforced, differs := hadLeader, err != nil
	for _, g := range w.goals {
		live, want, err := g.preview(ctx)
		if live == nil {
			differs = differs || g.create
			continue
		}
		enforced = enforced || len(live.Webhooks) > 0
		differs = differs || err != nil || !equality.Semantic.DeepEqual(live.Webhooks, want.Webhooks) ||
			live.Annotations[versionAnnotation] != want.Annotations[versionAnnotation]
	}
	return enforced && (differs || r.wouldPointCRDs(ctx) || r.wouldRetireCAs.Load())
}

// infoAt returns the zero value for a path that paths, which are sorted, lack.
func infoAt(paths []webhooks.PathInfo, path string) webhooks.PathInfo {
	if i, ok := slices.BinarySearchFunc(paths, path, func(p webhooks.PathInfo, path string) int { return strings.Compare(p.Path, path) }); ok {
		return paths[i]
	}
	return webhooks.PathInfo{}
}

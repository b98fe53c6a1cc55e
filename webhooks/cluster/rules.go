package cluster

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// rules is the leader's part of a Reconciler. One goroutine uses it at a time.
type rules struct {
	*Reconciler
	trust    *trust // nil: something else provides the certificate
	catalog  *catalog
	version  string // empty: there is no election, and so no rollout to see through
	reported []Mismatch
}

func newRules(r *Reconciler) *rules {
	return &rules{Reconciler: r, catalog: newCatalog(r.Client.Discovery(), r.Config.Mapper, r.logger())}
}

// check finds mistakes in the routes before anything is written, and reports
// whether the configurations should have entries.
func (r *rules) check(ctx context.Context) (expectEntries bool, err error) {
	if r.Adopt != nil {
		return slices.ContainsFunc(r.WebHook.Paths(), webhooks.PathInfo.Active), nil
	}
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	set, err := r.build(ctx)
	if _, away := errors.AsType[discoveryError](err); away {
		return true, nil
	}
	return err == nil && len(set.Objects()) > 0, err
}

func (r *rules) build(ctx context.Context) (*manifest.Set, error) {
	config := r.Config
	config.Mapper = registration.Mapper{Find: func(kind schema.GroupKind) ([]*meta.RESTMapping, error) { return r.catalog.mappings(ctx, kind) }}
	r.catalog.waiting = false
	return manifest.Build(r.WebHook, config)
}

// newCA is only for entries that have none. Changing a CA is trust's job.
func (r *rules) newCA() []byte {
	if r.trust == nil || r.trust.published.Load() == nil {
		return nil
	}
	return *r.trust.published.Load()
}

// goals returns a nil adoption if the configurations are applied.
func (r *rules) goals(ctx context.Context) ([]goal, *adoption, error) {
	if r.Adopt != nil {
		a := newAdoption(r.WebHook, r.Config, *r.Adopt)
		a.newCA = r.newCA()
		return a.goals(r.Client), a, nil
	}
	set, err := r.build(ctx)
	if err != nil {
		return nil, nil, err
	}
	if r.version != "" {
		setAnnotation(&set.Validating.ObjectMeta, versionAnnotation, r.version)
		setAnnotation(&set.Mutating.ObjectMeta, versionAnnotation, r.version)
	}
	return applyGoals(r.Client, set, r.newCA()), nil, nil
}

func (r *rules) keep(ctx context.Context) error {
	return loop{
		pass: r.pass, watches: r.watches(), changed: r.WebHook.Changed,
		maxHold: maxFightHold, logger: r.logger(), report: r.report,
	}.run(ctx)
}

func (r *rules) pass(ctx context.Context) (result passResult, err error) {
	wroteCRDs, crdErr := r.CRDs.point(ctx, r.Config, r.newCA())
	goals, adoption, err := r.goals(ctx)
	var entries reached
	if err == nil {
		entries, result.wrote, err = reach(ctx, goals)
	}
	if result.wrote = result.wrote || wroteCRDs; result.wrote {
		r.logger().WithField("name", r.Config.Name).Info("updated the webhook's configurations")
	}
	if err == nil {
		r.catalog.warnOfUnknown(ctx, slices.Concat(entries[webhooks.Validating], entries[webhooks.Mutating]))
		if adoption != nil {
			r.reportNew(adoption)
		}
	}
	if r.catalog.waiting {
		result.due = time.Now().Add(discoveryInterval)
	}
	return result, errors.Join(err, crdErr)
}

func (r *rules) reportNew(a *adoption) {
	found := a.mismatches()
	for _, m := range found {
		if !slices.Contains(r.reported, m) {
			a.report(m)
		}
	}
	r.reported = found
}

// wouldChange reports whether the cluster enforces rules other than this replica's.
// Once there has been a leader, that includes having none.
func (r *rules) wouldChange(ctx context.Context, hadLeader bool) bool {
	goals, _, err := r.goals(ctx)
	enforced, differs := hadLeader, err != nil
	for _, g := range goals {
		live, err := g.get(ctx)
		if err != nil {
			differs = differs || g.initial != nil
			continue
		}
		want := live.DeepCopy()
		enforced = enforced || len(live.Webhooks) > 0
		differs = differs || g.change(want) != nil || !equality.Semantic.DeepEqual(live.Webhooks, want.Webhooks)
	}
	return enforced && (differs || r.CRDs.wouldChange(ctx, r.Config))
}

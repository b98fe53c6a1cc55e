package cluster

import (
	"cmp"
	"context"
	"errors"
	"slices"

	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

var errNotLeading = errors.New("waiting for the Lease: " +
	"stop the process that holds it, or scale the installed replicas to zero")

// runAndRestore is RestoreOnExit. It wins the Lease first, and while it has that runs
// a replica that needs no election.
func (p *replica) runAndRestore(ctx context.Context, source source) error {
	u := &undo{callers: p.callers, source: source, election: p.election}
	p.setRulesUnready(errNotLeading)
	err := p.election.campaign(ctx, p.patience, func(term context.Context) error {
		p.setRulesUnready(errNotRead)
		err := p.run(term, nil, u.begin)
		if err != nil || ctx.Err() != nil { // undo while leading, so that the next leader finds the cluster as it was
			err = errors.Join(err, u.run(ctx))
		}
		return err
	})
	if p.election != nil && p.election.created {
		u.steps = append(u.steps, p.election.lease.delete)
	}
	return errors.Join(err, u.run(ctx))
}

// An undo puts back only what the Reconciler writes, so an upgrade that came in
// between stands.
type undo struct {
	callers  callers
	source   source
	election *election // nil: there is none
	steps    []func(context.Context) error
}

// begin saves the objects, the first time that the replica leads. The
// configurations go first, so that they do not stand in the way of the rest.
func (u *undo) begin(ctx context.Context) (err error) {
	if u.steps != nil {
		return nil
	}
	putBack := unapply
	if u.callers.adopt != nil {
		putBack = unadopt
	}
	for _, c := range u.callers.configurations() {
		err = errors.Join(err, save(ctx, u, c.object, u.callers.adopt == nil, putBack))
	}
	for _, o := range u.callers.crds.objects() {
		err = errors.Join(err, save(ctx, u, o, false, func(live, saved crd) error {
			conversion, _, _ := unstructured.NestedFieldNoCopy(saved.Object, "spec", "conversion")
			return unstructured.SetNestedField(live.Object, conversion, "spec", "conversion")
		}))
	}
	if secret, ok := u.source.(*secretSource); ok {
		err = errors.Join(err, save(ctx, u, secret.object, true, func(live, saved *corev1.Secret) error {
			if foreignManager(live) == "" {
				live.Data = saved.Data
				live.Annotations = restoreKeys(live.Annotations, saved.Annotations, secretAnnotation)
			}
			return nil
		}))
	}
	if ctx.Err() != nil { // the replica was stopped before it wrote anything
		u.steps = nil
		return nil //nolint:nilerr // a clean stop
	}
	return err
}

// save remembers o. If it is missing, and ours to create, it will be deleted.
func save[T apiObject](ctx context.Context, u *undo, o object[T], ours bool, putBack func(live, saved T) error) error {
	saved, err := o.get(ctx)
	if err == nil {
		u.steps = append(u.steps, func(ctx context.Context) error {
			_, err := o.edit(ctx, func(live T) error { return putBack(live, saved) }, nil)
			return err
		})
	} else if apierrors.IsNotFound(err) && ours {
		u.steps = append(u.steps, o.delete)
	}
	return ignoreNotFound(err)
}

// run takes each step once, and none if another process has taken the Lease: the
// objects are that one's now. It works after ctx has ended.
func (u *undo) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), loop.PassTimeout)
	defer cancel()
	if u.steps != nil && !u.election.isHeldByAnother(ctx) {
		for _, step := range u.steps {
			err = errors.Join(err, ignoreNotFound(step(ctx)))
		}
	}
	u.steps = nil
	return err
}

func restoreKeys(live, saved map[string]string, keys ...string) map[string]string {
	was := map[string]string{}
	for _, key := range keys {
		if value, ok := saved[key]; ok {
			was[key] = value
		}
	}
	return mergeMap(live, was, keys)
}

// unapply takes back what Apply has written since saved.
func unapply(live, saved *registration.Configuration) error {
	var ours, theirs applied
	err := errors.Join(readRecord(live, appliedAnnotation, &ours), readRecord(saved, appliedAnnotation, &theirs))
	labelKeys := slices.Concat(ours.Labels, theirs.Labels)
	annotationKeys := slices.Concat(ours.Annotations, theirs.Annotations, []string{appliedAnnotation})
	live.Webhooks = saved.Webhooks
	live.Labels = restoreKeys(live.Labels, saved.Labels, labelKeys...)
	live.Annotations = restoreKeys(live.Annotations, saved.Annotations, annotationKeys...)
	return err
}

// unadopt takes back what Adopt has written since saved.
func unadopt(live, saved *registration.Configuration) error {
	record := adopted{Version: recordVersion}
	var before adopted
	err := errors.Join(readRecord(live, adoptedAnnotation, &record), readRecord(saved, adoptedAnnotation, &before))
	if err != nil {
		return err
	}
	pathOf := func(e registration.Entry) string { return pathBelow(e.ClientConfig, record.URL) }
	record.forgetIfReinstalled(live, pathOf)
	record.restore(live, func(path string) bool {
		return !slices.ContainsFunc(before.Parked, func(p parked) bool { return p.Path == path })
	})
	for i := range live.Webhooks {
		e := &live.Webhooks[i]
		at := slices.IndexFunc(saved.Webhooks, func(s registration.Entry) bool { return s.Name == e.Name })
		if at >= 0 && pathBelow(saved.Webhooks[at].ClientConfig, before.URL) == pathOf(*e) {
			e.ClientConfig = saved.Webhooks[at].ClientConfig
		} else if len(saved.Webhooks) > 0 { // the entry came with an upgrade, and goes where its neighbours did
			e.ClientConfig = withPath(saved.Webhooks[max(at, 0)].ClientConfig, before.URL, pathOf(*e))
		}
	}
	record.URL = before.URL
	record.Ports = before.Ports
	record.write(live)
	return nil
}

func withPath(c v1.WebhookClientConfig, baseURL, path string) v1.WebhookClientConfig {
	if c.Service != nil {
		return registration.Config{Service: *c.Service, CABundle: c.CABundle}.ClientConfig(path)
	}
	baseURL = cmp.Or(baseURL, "https://"+registration.HostOf(c))
	return registration.Config{URL: baseURL, CABundle: c.CABundle}.ClientConfig(path)
}

package cluster

import (
	"context"
	stderrors "errors"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A goal is what Apply or Adopt wants of one configuration.
type goal struct {
	configuration
	claim  claim
	change func(*registration.Configuration) error
	// If the configuration is missing, create has it made, and required is an error.
	create, required bool
}

// apply changes c, unless that takes an entry from another install.
func (g goal) apply(ctx context.Context, c *registration.Configuration) error {
	before := c.DeepCopy().Webhooks
	if err := g.change(c); err != nil {
		return err
	}
	return g.claim.check(ctx, before, c.Webhooks)
}

// preview returns a nil live if the configuration cannot be read.
func (g goal) preview(ctx context.Context) (live, want *registration.Configuration, err error) {
	live, err = g.get(ctx)
	if err != nil {
		return nil, nil, err
	}
	want = live.DeepCopy()
	return live, want, errors.Wrapf(g.apply(ctx, want), "%s", g.object)
}

// reach returns the entries that the configurations have afterwards. If one is
// another install's it writes none, and after any other failure it goes on.
func reach(ctx context.Context, goals []goal) (entries []registration.Entry, wrote bool, err error) {
	for _, g := range goals {
		if _, _, err := g.preview(ctx); errors.Is(err, errTaken) {
			return nil, false, err
		}
	}
	for _, g := range goals {
		written, wroteThis, failure := g.reach(ctx)
		entries = append(entries, written...)
		wrote = wrote || wroteThis
		err = stderrors.Join(err, failure)
		if errors.Is(failure, errTaken) { // the other install came since the preview
			break
		}
	}
	return entries, wrote, err
}

func (g goal) reach(ctx context.Context) (entries []registration.Entry, wrote bool, err error) {
	change := func(c *registration.Configuration) error {
		err := g.apply(ctx, c)
		entries = c.Webhooks
		return err
	}
	var create func() error
	var createErr error
	if g.create {
		create = func() error {
			c := &registration.Configuration{ObjectMeta: metav1.ObjectMeta{Name: g.name}}
			if err := change(c); err != nil {
				return err
			}
			_, createErr = g.api.Create(ctx, c, metav1.CreateOptions{FieldManager: fieldManager, DryRun: g.dryRun})
			return createErr
		}
	}
	wrote, err = g.edit(ctx, change, create)
	switch {
	case apierrors.IsForbidden(createErr): // an install withholds that right on purpose
		err = errors.Wrapf(createErr, "%s is missing, and the webhook may not create it: apply the install", g.object)
	case apierrors.IsNotFound(err) && g.required:
		const missing = "the webhook has %s routes, or names this configuration: install it, or correct its name"
		err = errors.Wrapf(err, missing, g.pathType)
	case !g.create:
		err = ignoreNotFound(err)
	}
	return entries, wrote, err
}

// readAll returns the configuration of each goal, or an empty one if it is missing.
func readAll(ctx context.Context, goals []goal) (all []*registration.Configuration, err error) {
	for _, g := range goals {
		live, err := g.get(ctx)
		if apierrors.IsNotFound(err) {
			live = &registration.Configuration{}
		} else if err != nil {
			return nil, err
		}
		all = append(all, live)
	}
	return all, nil
}

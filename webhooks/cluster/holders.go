package cluster

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/hookmux/hookmux/internal/bundle"
	"github.com/hookmux/hookmux/internal/registration"
)

// holders is every CA bundle through which the cluster calls the webhook, as
// read at one moment.
type holders struct {
	bundles map[string]bundle.Bundle // by their text
	writes  []func(context.Context, rewrite) (bool, error)
	err     error // from those that could not be read
}

// A rewrite returns the text that a bundle should have.
type rewrite func(current []byte) []byte

func (r *Reconciler) readHolders(ctx context.Context) *holders {
	h := &holders{bundles: map[string]bundle.Bundle{}}
	for _, c := range configurationsOf(r.Client, r.Config) {
		addHolder(ctx, h, c.object, func(c *registration.Configuration, change rewrite) error {
			for i := range c.Webhooks {
				c.Webhooks[i].ClientConfig.CABundle = change(c.Webhooks[i].ClientConfig.CABundle)
			}
			return nil
		})
	}
	for _, o := range r.CRDs.objects() {
		addHolder(ctx, h, o, func(c crd, change rewrite) error {
			config, ok := clientConfigOf(c)
			if !ok {
				return nil
			}
			config.CABundle = change(config.CABundle)
			return setClientConfig(c, config)
		})
	}
	return h
}

func addHolder[T apiObject](ctx context.Context, h *holders, o object[T], eachBundle func(T, rewrite) error) {
	live, err := o.get(ctx)
	if err == nil {
		err = eachBundle(live, func(text []byte) []byte {
			if _, ok := h.bundles[string(text)]; !ok {
				h.bundles[string(text)] = bundle.Parse(text)
			}
			return text
		})
	}
	if err != nil {
		h.err = errors.Join(h.err, ignoreNotFound(err))
		return
	}
	h.writes = append(h.writes, func(ctx context.Context, change rewrite) (bool, error) {
		return o.write(ctx, live, func(want T) error { return eachBundle(want, change) })
	})
}

// write does not retry: the loser of a race has to read the Secret again too.
func (h *holders) write(ctx context.Context, change rewrite) (wrote, lost bool, err error) {
	for _, write := range h.writes {
		wroteThis, failure := write(ctx, change)
		if lostRace(failure) {
			lost, failure = true, nil
		}
		wrote, err = wrote || wroteThis, errors.Join(err, ignoreNotFound(failure))
	}
	return wrote, lost, err
}

func (h *holders) union() (all bundle.Bundle) {
	for _, text := range slices.Sorted(maps.Keys(h.bundles)) {
		all = all.With(h.bundles[text]...)
	}
	return all
}

// all reports whether every holder could be read, and passes test.
func (h *holders) all(test func(bundle.Bundle) bool) bool {
	for _, b := range h.bundles {
		if !test(b) {
			return false
		}
	}
	return h.err == nil
}

package manifest

import (
	"cmp"
	"slices"
	"time"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// entry returns the entry for one path. It may keep parts of info, which is a copy.
func (c Config) entry(info webhooks.PathInfo) (registration.Entry, error) {
	p := info.Policy
	if p.Type == "" {
		return registration.Entry{}, errors.Errorf("it has no type: "+
			"add wh.SetPolicy(%q, webhooks.Policy{Type: webhooks.Validating}), or Mutating if it patches", info.Path)
	}
	if err := cmp.Or(checkPolicy(p), c.checkPath(info.Path)); err != nil {
		return registration.Entry{}, err
	}
	rules, err := c.rulesOf(info)
	if err != nil {
		return registration.Entry{}, err
	}
	e := registration.Entry{
		Name:                    cmp.Or(p.Name, registration.EntryName(info.Path, c.Name)),
		ClientConfig:            registration.Config(c).ClientConfig(info.Path),
		Rules:                   rules,
		FailurePolicy:           unlessZero(p.FailurePolicy),
		MatchPolicy:             unlessZero(p.MatchPolicy),
		ReinvocationPolicy:      unlessZero(p.ReinvocationPolicy),
		TimeoutSeconds:          unlessZero(int32(p.Timeout / time.Second)),
		SideEffects:             new(cmp.Or(p.SideEffects, v1.SideEffectClassNone)),
		NamespaceSelector:       p.NamespaceSelector,
		ObjectSelector:          p.ObjectSelector,
		MatchConditions:         p.MatchConditions,
		AdmissionReviewVersions: []string{"v1"},
	}
	registration.SetDefaults(&e, p.Type == webhooks.Mutating)
	return e, cmp.Or(checkVersions(e.Rules), checkSent(info, &e), checkObjectSelector(info, &e), c.checkRestartable(&e))
}

func (c Config) rulesOf(info webhooks.PathInfo) ([]rule, error) {
	if info.Policy.Rules != nil {
		return explicitRules(info.Policy.Rules)
	}
	return deriveRules(slices.Concat(info.Routes, info.Denied), c.Mapper)
}

func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

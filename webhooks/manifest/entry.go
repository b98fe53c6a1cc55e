package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"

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
		Name:                    cmp.Or(p.Name, entryName(info.Path, c.Name)),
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

// entryName depends on no other path, so adding a path never renames an entry.
// Where the name cannot spell the path, a digest keeps it distinct.
func entryName(path, configuration string) string {
	const maxPart = 120
	name := strings.ReplaceAll(path[1:], "/", ".")
	if len(name) > maxPart || strings.Contains(path, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		isSeparator := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
		words := strings.FieldsFunc(strings.ToLower(path), isSeparator)
		digest := sha256.Sum256([]byte(path))
		name = fmt.Sprintf("%.50s-%x", strings.Join(words, "-"), digest[:5])
		name = strings.TrimLeft(name, "-")
	}
	configuration = configuration[:min(len(configuration), maxPart)]
	return name + "." + strings.TrimRight(configuration, ".-") + registration.EntrySuffix
}

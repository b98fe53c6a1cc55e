package manifest

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A Set is the two configurations of one webhook. Either may have no entries.
type Set struct {
	Validating admissionregistrationv1.ValidatingWebhookConfiguration
	Mutating   admissionregistrationv1.MutatingWebhookConfiguration

	shared mounts.Mux // nil: nothing else is served at the webhook's address
}

// ServedByOthers reports whether the webhook that s was built from shares its mux with a
// handler whose pattern matches path. Whoever writes s to a cluster should leave that
// handler's entry there, as cluster.Apply does. It is false with Config.OwnPathsOnly, and
// for a Set that was written by hand.
func (s *Set) ServedByOthers(path string) bool {
	return s.shared != nil && s.shared.ServesOtherwise(path)
}

// Build returns the configurations for wh: one entry for each path that has
// rules, sorted by name, with the API server's defaults filled in. The result
// shares no memory with the arguments.
//
// The API server accepts whatever Build returns, unless a match condition's CEL
// does not compile. Build also refuses a check that would never be called, and a
// rule that would block the webhook's own restart or the cluster's heartbeats. The
// error names the path, and how to mend it.
func Build(wh *webhooks.WebHook, c Config) (*Set, error) {
	if err := registration.Config(c).Validate(); err != nil {
		return nil, errors.Wrap(err, "build the configurations")
	}
	if !registration.Config(c).HasAddress() {
		return nil, errors.New("build the configurations: the API server needs an address: set Service or URL")
	}
	paths := wh.Paths()
	if awaited := registration.AwaitedPaths(paths); len(awaited) > 0 && !c.LateHandlers {
		return nil, errors.Errorf("path %q has a policy, but has never had a handler: check its spelling, or set the policy only with the handler", awaited[0])
	}
	entries := map[webhooks.Type][]registration.Entry{}
	pathOf := map[[2]string]string{}
	for _, info := range paths {
		if !registration.Decides(info) || len(info.Routes)+len(info.Denied)+len(info.Policy.Rules) == 0 {
			continue
		}
		entry, err := c.entry(info)
		if err != nil {
			return nil, errors.Wrapf(err, "path %q", info.Path)
		}
		if len(entry.Rules) == 0 {
			continue
		}
		key := [2]string{string(info.Policy.Type), entry.Name}
		if other, taken := pathOf[key]; taken {
			return nil, errors.Errorf("path %q: the name %q is taken by path %q: set another Policy.Name", info.Path, entry.Name, other)
		}
		pathOf[key] = info.Path
		entries[info.Policy.Type] = append(entries[info.Policy.Type], entry)
	}
	configuration := func(t webhooks.Type, name string) *registration.Configuration {
		slices.SortFunc(entries[t], func(a, b registration.Entry) int { return cmp.Compare(a.Name, b.Name) })
		return &registration.Configuration{
			TypeMeta:   metav1.TypeMeta{APIVersion: admissionregistrationv1.SchemeGroupVersion.String(), Kind: string(t) + "WebhookConfiguration"},
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(c.Labels), Annotations: maps.Clone(c.Annotations)},
			Webhooks:   entries[t],
		}
	}
	set := &Set{
		Validating: *registration.ToValidating(configuration(webhooks.Validating, c.Name)),
		Mutating:   *configuration(webhooks.Mutating, cmp.Or(c.MutatingName, c.Name)),
	}
	if !c.OwnPathsOnly {
		set.shared = mounts.Of(wh)
	}
	return set, nil
}

// entry may keep parts of info, which is a copy.
func (c Config) entry(info webhooks.PathInfo) (e registration.Entry, err error) {
	p := info.Policy
	if p.Type == "" {
		return e, errors.Errorf("it has no type: add wh.SetPolicy(%q, webhooks.Policy{Type: webhooks.Validating}), or Mutating if it patches", info.Path)
	}
	e = registration.Entry{
		Name:                    cmp.Or(p.Name, entryName(info.Path, c.Name)),
		ClientConfig:            registration.Config(c).ClientConfig(info.Path),
		FailurePolicy:           unlessZero(p.FailurePolicy),
		MatchPolicy:             unlessZero(p.MatchPolicy),
		ReinvocationPolicy:      unlessZero(p.ReinvocationPolicy),
		TimeoutSeconds:          unlessZero(int32(p.Timeout / time.Second)),
		SideEffects:             new(cmp.Or(p.SideEffects, admissionregistrationv1.SideEffectClassNone)),
		NamespaceSelector:       p.NamespaceSelector,
		ObjectSelector:          p.ObjectSelector,
		MatchConditions:         p.MatchConditions,
		AdmissionReviewVersions: []string{"v1"},
	}
	if err = cmp.Or(checkPolicy(p), c.checkPath(info.Path)); err != nil {
		return e, err
	}
	if p.Rules != nil {
		e.Rules, err = explicitRules(p.Rules)
	} else {
		e.Rules, err = deriveRules(slices.Concat(info.Routes, info.Denied), c.Mapper)
	}
	if err != nil {
		return e, err
	}
	registration.SetDefaults(&e, p.Type == webhooks.Mutating)
	return e, cmp.Or(checkVersions(e.Rules), checkSent(info, &e), checkObjectSelector(info, &e), c.checkRestartable(&e))
}

func unlessZero[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}

// entryName depends on no other path, so adding one never renames an entry.
// Where the name cannot spell the path, a digest keeps it distinct.
func entryName(path, configuration string) string {
	const maxPart = 120
	name := strings.ReplaceAll(path[1:], "/", ".")
	if len(name) > maxPart || strings.Contains(path, ".") || len(validation.IsDNS1123Subdomain(name)) > 0 {
		words := strings.FieldsFunc(strings.ToLower(path), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
		name = strings.Join(words, "-")
		digest := sha256.Sum256([]byte(path))
		name = strings.TrimLeft(fmt.Sprintf("%.50s-%x", name, digest[:5]), "-")
	}
	return name + "." + strings.TrimRight(configuration[:min(len(configuration), maxPart)], ".-") + registration.EntrySuffix
}

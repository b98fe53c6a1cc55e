package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// AdoptOptions adjust [Adopt].
type AdoptOptions struct {
	// Prune parks entries whose path is not served in an annotation, and brings
	// them back once it is.
	Prune bool
	// Report is told where the configurations and the routes disagree. Nil means
	// a warning in the webhook's log.
	Report func(Mismatch)
}

// A Mismatch is a disagreement between installed configurations and the routes.
type Mismatch struct {
	Problem Problem
	Path    string
	// Entry is the webhook's name. It is empty for NoEntry.
	Entry string
}

// A Problem is a kind of [Mismatch].
type Problem string

// The problems.
const (
	NoHandler Problem = "an entry has no handler"
	NoEntry   Problem = "a handler has no entry, and is never called"
	WrongType Problem = "an entry is in the configuration of the other type"
)

func (m Mismatch) String() string {
	if m.Entry == "" {
		return fmt.Sprintf("%s: path %q", m.Problem, m.Path)
	}
	return fmt.Sprintf("%s: path %q, entry %q", m.Problem, m.Path, m.Entry)
}

// Adopt takes over configurations that a chart or GitOps installed: it sets their
// CA bundle, if c has one, and if c has a Service or URL, points them there.
// Their rules stay the installer's. A missing configuration is an error only if
// wh has routes of its type.
func Adopt(ctx context.Context, client kubernetes.Interface, wh *webhooks.WebHook, c manifest.Config, o AdoptOptions) error {
	if err := c.Validate(); err != nil {
		return errors.Wrap(err, "adopt the configurations")
	}
	a := newAdoption(wh, c, o)
	_, _, err := reach(ctx, a.goals(client))
	if err == nil {
		for _, m := range a.mismatches() {
			a.report(m)
		}
	}
	return err
}

type adoption struct {
	AdoptOptions
	wh     *webhooks.WebHook
	config manifest.Config
	newCA  []byte // for entries that would otherwise have no CA bundle
	active []webhooks.PathInfo
	// paths holds the path of each entry, parked ones too, as of the last change.
	paths map[webhooks.Type][]Mismatch
}

func newAdoption(wh *webhooks.WebHook, c manifest.Config, o AdoptOptions) *adoption {
	active := slices.DeleteFunc(wh.Paths(), func(p webhooks.PathInfo) bool { return !p.Active() })
	return &adoption{AdoptOptions: o, wh: wh, config: c, active: active, paths: map[webhooks.Type][]Mismatch{}}
}

// served returns the type of path, and whether it decides anything.
func (a *adoption) served(path string) (webhooks.Type, bool) {
	i, ok := slices.BinarySearchFunc(a.active, path, func(p webhooks.PathInfo, path string) int { return strings.Compare(p.Path, path) })
	if !ok {
		return "", false
	}
	return a.active[i].Policy.Type, true
}

func (a *adoption) goals(client kubernetes.Interface) (goals []goal) {
	for _, c := range configurationsOf(client, a.config) {
		goals = append(goals, goal{
			configuration: c,
			change:        func(live *registration.Configuration) error { return a.change(live, c.pathType) },
			required:      slices.ContainsFunc(a.active, func(p webhooks.PathInfo) bool { return p.Policy.Type == c.pathType }),
		})
	}
	return goals
}

func (a *adoption) change(live *registration.Configuration, pathType webhooks.Type) error {
	record := adopted{Version: recordVersion}
	if err := readRecord(live, adoptedAnnotation, &record); err != nil {
		return err
	}
	// A parked entry may have a URL from before the last one.
	parkedAt := map[string]string{}
	pathOf := func(e registration.Entry) string {
		return cmp.Or(parkedAt[e.Name], pathBelow(e.ClientConfig, record.URL, a.config.URL))
	}
	isServed := func(path string) bool { _, ok := a.served(path); return ok }
	record.forgetIfReinstalled(live, pathOf)
	for _, p := range record.Parked {
		parkedAt[p.Webhook.Name] = p.Path
	}
	record.restore(live, isServed)
	if a.Prune {
		record.park(live, pathOf, isServed)
	}

	var paths []Mismatch
	for i := range live.Webhooks {
		e := &live.Webhooks[i]
		path := pathOf(*e)
		ca := firstBundle(a.config.CABundle, e.ClientConfig.CABundle, a.newCA)
		if a.config.HasAddress() && !a.reaches(e.ClientConfig) {
			e.ClientConfig = a.config.ClientConfig(path)
		}
		e.ClientConfig.CABundle = ca
		paths = append(paths, Mismatch{Path: path, Entry: e.Name})
	}
	for _, p := range record.Parked {
		paths = append(paths, Mismatch{Path: p.Path, Entry: p.Webhook.Name})
	}
	a.paths[pathType] = paths

	if a.config.HasAddress() {
		record.URL = a.config.URL
	}
	return record.write(live)
}

// reaches spares an entry that names the Service already, however it spells its path.
func (a *adoption) reaches(c v1.WebhookClientConfig) bool {
	want := a.config.ClientConfig("/").Service
	return want != nil && c.Service != nil && c.Service.Name == want.Name && c.Service.Namespace == want.Namespace &&
		*cmp.Or(c.Service.Port, new(registration.DefaultPort)) == *want.Port
}

// pathBelow returns the path of c without that of the first base URL that it starts with.
func pathBelow(c v1.WebhookClientConfig, bases ...string) string {
	if c.URL != nil {
		for _, base := range bases {
			if rest, ok := strings.CutPrefix(*c.URL+"/", strings.TrimRight(base, "/")+"/"); ok && base != "" {
				return registration.PathOf(v1.WebhookClientConfig{URL: new("https://host/" + rest)})
			}
		}
	}
	return registration.PathOf(c)
}

func (a *adoption) mismatches() (found []Mismatch) {
	called := map[string]bool{}
	for _, configurationType := range [...]webhooks.Type{webhooks.Validating, webhooks.Mutating} {
		for _, m := range a.paths[configurationType] {
			called[m.Path] = true
			if pathType, ok := a.served(m.Path); !ok {
				m.Problem = NoHandler
			} else if pathType != "" && pathType != configurationType {
				m.Problem = WrongType
			}
			if m.Problem != "" {
				found = append(found, m)
			}
		}
	}
	for _, p := range a.active {
		if !called[p.Path] {
			found = append(found, Mismatch{Problem: NoEntry, Path: p.Path})
		}
	}
	return found
}

func (a *adoption) report(m Mismatch) {
	if a.Report != nil {
		a.Report(m)
		return
	}
	logging.OrStandard(a.wh.Logger).WithField("path", m.Path).WithField("entry", m.Entry).Warn(string(m.Problem))
}

package cluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// AdoptOptions adjust [Adopt].
type AdoptOptions struct {
	// ValidatingNames and MutatingNames, if set, name all configurations of their
	// type, in place of the Config's one name. Each must exist.
	ValidatingNames, MutatingNames []string
	// Prune parks entries in an annotation while neither the webhook nor anything
	// else on its mux serves their path, and then brings them back. After an upgrade of the
	// chart, what was parked is forgotten. An upgrade shows in a parked entry's return, or in
	// a change to the label helm.sh/chart or to kubectl's last-applied annotation.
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
// Their rules stay the installer's, and so does their port unless c has one. With
// neither a Service nor a URL, only the bundle changes, so GitOps sees no drift.
//
// A missing configuration is an error if wh has routes of its type, and so is having
// handlers and no configuration at all. Like [Apply], Adopt refuses to point an entry
// at c's Service while it calls another Service that exists.
func Adopt(
	ctx context.Context, client Client, wh *webhooks.WebHook, c manifest.Config, o AdoptOptions,
) error {
	config := registration.Config(c)
	if err := config.Validate(); err != nil {
		return errors.Wrap(err, "adopt the configurations")
	}
	a := newAdoption(wh, config, o, nil)
	_, _, err := reach(ctx, a.goals(client))
	if err := cmp.Or(err, a.checkFound()); err != nil {
		return err
	}
	a.report(nil)
	return nil
}

// An adoption is one attempt to adopt, with the routes of that moment.
type adoption struct {
	AdoptOptions
	wh     *webhooks.WebHook
	config registration.Config
	newCA  []byte // for entries that would otherwise have no CA bundle
	active []webhooks.PathInfo
	// entriesByGoal has every entry of each configuration that exists, parked ones too.
	// The Problem of an entry that matches a handler is empty.
	entriesByGoal map[int][]Mismatch
}

func newAdoption(wh *webhooks.WebHook, c registration.Config, o AdoptOptions, newCA []byte) *adoption {
	active := slices.DeleteFunc(wh.Paths(), func(p webhooks.PathInfo) bool { return !registration.Decides(p) })
	return &adoption{AdoptOptions: o, wh: wh, config: c, newCA: newCA, active: active,
		entriesByGoal: map[int][]Mismatch{}}
}

func (a *adoption) isServed(path string) bool {
	if registration.Decides(infoAt(a.active, path)) {
		return true
	}
	return !a.config.OwnPathsOnly && mounts.Of(a.wh).ServesOtherwise(path)
}

// types returns the type of each active path.
func (a *adoption) types() (types []webhooks.Type) {
	for _, p := range a.active {
		types = append(types, p.Policy.Type)
	}
	return types
}

func (a *adoption) goals(client Client) (goals []goal) {
	for i, c := range configurationsOf(client, a.config, a.AdoptOptions) {
		listed := a.ValidatingNames
		if c.pathType == webhooks.Mutating {
			listed = a.MutatingNames
		}
		goals = append(goals, goal{
			configuration: c,
			claim:         claimOf(client, a.config.ClientConfig("/")),
			required:      len(listed) > 0 || slices.Contains(a.types(), c.pathType),
			change: func(live *registration.Configuration) (err error) {
				a.entriesByGoal[i], err = a.change(live, c.pathType)
				return err
			},
		})
	}
	return goals
}

// checkFound fails if the goals found no configuration at all. A path with no type
// requires no particular one, so no goal fails for it. a may be nil.
func (a *adoption) checkFound() error {
	if a != nil && len(a.active) > 0 && len(a.entriesByGoal) == 0 {
		return errors.Errorf("the webhook has handlers, but there is no configuration %q: install it, or set its name",
			a.config.Name)
	}
	return nil
}

// change returns each entry as a Mismatch, whose Problem may be empty.
func (a *adoption) change(live *registration.Configuration, pathType webhooks.Type) (entries []Mismatch, err error) {
	record := adopted{Version: recordVersion}
	if err := readRecord(live, adoptedAnnotation, &record); err != nil {
		return nil, err
	}
	// A parked entry may have a URL from before the last one.
	parkedAt := map[string]string{}
	pathOf := func(e registration.Entry) string {
		return cmp.Or(parkedAt[e.Name], pathBelow(e.ClientConfig, record.URL, a.config.URL))
	}
	record.forgetIfReinstalled(live, pathOf)
	for _, p := range record.Parked {
		parkedAt[p.Webhook.Name] = p.Path
	}
	record.restore(live, a.isServed)
	if a.Prune {
		record.park(live, pathOf, a.isServed)
	}

	for i := range live.Webhooks {
		e := &live.Webhooks[i]
		path := pathOf(*e)
		ca := firstBundle(a.config.CABundle, e.ClientConfig.CABundle, a.newCA)
		if a.config.HasAddress() {
			a.point(e, path, &record)
		}
		e.ClientConfig.CABundle = ca
		entries = append(entries, a.judge(e.Name, path, pathType))
	}
	for _, p := range record.Parked {
		entries = append(entries, a.judge(p.Webhook.Name, p.Path, pathType))
	}
	if a.config.HasAddress() {
		record.URL = a.config.URL
	}
	record.write(live)
	return entries, nil
}

// point has e call the Config's address. While that is a URL, record has e's port.
func (a *adoption) point(e *registration.Entry, path string, record *adopted) {
	port := cmp.Or(record.Ports[e.Name], registration.DefaultPort)
	if service := e.ClientConfig.Service; service != nil {
		port = *cmp.Or(service.Port, new(registration.DefaultPort))
	}
	delete(record.Ports, e.Name)
	config := a.config
	if config.URL == "" {
		config.Service.Port = cmp.Or(config.Service.Port, &port)
	} else if port != registration.DefaultPort {
		record.Ports = maps.Collect(maps.All(record.Ports)) // this makes the map if it is nil
		record.Ports[e.Name] = port
	}
	// An entry that has the Service already keeps its own spelling of the path.
	hasService := config.URL == "" && e.ClientConfig.Service != nil && config.IsCalledBy(*e)
	if !hasService || *config.Service.Port != port {
		e.ClientConfig = config.ClientConfig(path)
	}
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

func (a *adoption) judge(entry, path string, configurationType webhooks.Type) Mismatch {
	m := Mismatch{Path: path, Entry: entry}
	if !a.isServed(path) {
		m.Problem = NoHandler
	} else if cmp.Or(infoAt(a.active, path).Policy.Type, configurationType) != configurationType {
		m.Problem = WrongType
	}
	return m
}

// report tells of each mismatch that is not among known, and returns them all.
func (a *adoption) report(known []Mismatch) (found []Mismatch) {
	called := map[string]bool{}
	for _, goal := range slices.Sorted(maps.Keys(a.entriesByGoal)) {
		for _, m := range a.entriesByGoal[goal] {
			called[m.Path] = true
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
	for _, m := range found {
		switch {
		case slices.Contains(known, m):
		case a.Report != nil:
			a.Report(m)
		default:
			diag.Logger(a.wh.Logger).WithField("path", m.Path).WithField("entry", m.Entry).Warn(string(m.Problem))
		}
	}
	return found
}

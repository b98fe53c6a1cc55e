// Package rollout works out how one version of a program answers the rules of
// another, while replicas of both get calls. Where that could skip a check it refuses,
// and the new version stays unready.
//
// Each of a request's calls may reach either version. So a call has to run all
// that the old version runs for it, wherever the new one keeps that, and can count
// on no other call. Handlers have no names: one is seen to leave a path when the
// number there falls.
package rollout

import (
	"slices"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// additionFirst is right whether or not the handler that leaves is the one that appears.
const additionFirst = "release the addition first, and the removal in the next release"

// A plan has the new version answer the old one's rules.
type plan struct {
	old, new []Entry
	// awaited are the new version's paths that have a policy, and no handler yet.
	awaited []string
}

// check says why some request would fail or go unchecked, or returns nil.
func (p plan) check() error {
	for _, q := range requestsOf(slices.Concat(p.old, p.new)) {
		if _, err := p.changeFor(q); err != nil {
			return err
		}
	}
	return nil
}

// route returns the new version's paths that are to decide a call at path. It
// reports false if the old rules make no such call.
func (p plan) route(path string, q request) (paths []string, ok bool, err error) {
	c, err := p.changeFor(q)
	at := slices.IndexFunc(c.old, func(c call) bool { return c.path == path })
	if at < 0 || err != nil {
		return nil, at >= 0, err
	}
	caller := c.old[at]
	_, lost := caller.in(c.losers)
	for _, heir := range c.new {
		_, gained := heir.in(c.gainers)
		// A validator may have been split or merged unseen, and can well run twice. One
		// that is given more time than this call has would make it fail.
		reshuffled := len(c.losers)+len(c.gainers) > 0
		mayHaveInherited := !heir.mutates && reshuffled && heir.timeout <= caller.timeout
		inherits := (lost && gained || mayHaveInherited) && heir.class() == caller.class()
		if _, same := heir.in([]call{caller}); same || inherits {
			paths = append(paths, heir.path)
		}
	}
	return paths, true, nil
}

// sends reports whether the new version's own rules make a call at path for q.
func (p plan) sends(path string, q request) bool {
	return slices.ContainsFunc(callsFor(p.new, q), func(c call) bool { return c.path == path })
}

// A change is the difference between the versions for one request.
type change struct {
	old, new []call
	losers   []call         // of old, which now have fewer handlers
	gainers  []call         // of new, which had fewer
	growth   map[string]int // in handlers, by class
}

func (p plan) changeFor(q request) (change, error) {
	c := change{old: callsFor(p.old, q), new: callsFor(p.new, q), growth: map[string]int{}}
	added, comes := firstMissing(c.new, c.old)
	dropped, goes := firstMissing(c.old, c.new)
	for _, was := range c.old {
		now, stays := was.in(c.new)
		switch {
		case slices.Contains(p.awaited, was.path):
			return c, errors.Errorf("%s has a policy, but no handler yet: register it, or remove the policy too", was)
		case stays && !takesAll(now.versions, was.versions):
			return c, errors.Errorf("%s takes %s in version %s, and before in %s: "+
				"give the new version a path of its own, and %s",
				was, q, now.versions, was.versions, additionFirst)
		// Code may have moved unseen, and a path with another policy cannot be made to run in its place.
		case stays && comes && !now.hasPolicyOf(was):
			return c, errors.Errorf("%s is added for %s, and the policy or timeout of %s changes: "+
				"release the addition first, and that change in the next release", added, q, was)
		case stays && goes && !now.hasPolicyOf(was):
			return c, errors.Errorf("%s is dropped for %s, and the policy or timeout of %s changes: "+
				"release that change first, and drop the path in the next release", dropped, q, was)
		case stays && was.Guessed: // the path had one handler or more
			if comes {
				c.losers = append(c.losers, was)
			}
			if goes && now.handlers > 1 {
				c.gainers = append(c.gainers, now)
			}
		case now.handlers < was.handlers:
			c.losers = append(c.losers, was)
			c.growth[was.class()] += now.handlers - was.handlers
		}
	}
	for _, now := range c.new {
		if was, stays := now.in(c.old); !stays || !was.Guessed && now.handlers > was.handlers {
			c.gainers = append(c.gainers, now)
			c.growth[now.class()] += now.handlers - was.handlers
		}
	}
	return c, c.check(q, p.awaited)
}

// firstMissing returns the first of calls whose path others lack.
func firstMissing(calls, others []call) (call, bool) {
	for _, c := range calls {
		if _, ok := c.in(others); !ok {
			return c, true
		}
	}
	return call{}, false
}

func (c change) check(q request, awaited []string) error {
	for _, from := range c.losers {
		for _, to := range c.gainers {
			// Where neither class grows or shrinks, each has only been rearranged.
			if from.class() == to.class() || c.growth[from.class()] == 0 && c.growth[to.class()] == 0 {
				continue
			}
			if _, stays := from.in(c.new); stays && from.Guessed {
				return errors.Errorf("a handler for %s appears at %s, and the running version does not say whether it left %s: "+
					"first upgrade hookmux with the same routes", q, to, from)
			}
			return errors.Errorf("a handler for %s leaves %s, and one appears at %s, which differs in type, selectors, "+
				"failure policy or version: %s",
				q, from, to, additionFirst)
		}
		if len(awaited) > 0 && c.growth[from.class()] < 0 {
			return errors.Errorf("a handler for %s leaves %s, and %s has a policy, but no handler yet: "+
				"register it, or remove the policy",
				q, from, awaited[0])
		}
	}
	return nil
}

func takesAll(taken, sent []string) bool {
	return !slices.ContainsFunc(sent, func(version string) bool { return !rulematch.ListCovers(taken, version) })
}

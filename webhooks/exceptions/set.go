package exceptions

import (
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// A set is the exceptions at one version of the ConfigMaps. It implements [mounts.ExceptionSet].
type set struct {
	version    any
	exceptions []*exception
	faults     []mounts.ExceptionFault

	// Rules and paths are named by the program, so these stay small.
	byRule, byPath sync.Map // of *candidates
}

func newSet(version any, configMaps []*configMap) *set {
	s := &set{version: version}
	for _, c := range configMaps {
		if !strings.HasPrefix(c.Metadata.Name, namePrefix) || c.Metadata.Deleted != nil {
			continue
		}
		e, err := parse(c)
		switch {
		case err != nil:
			s.faults = append(s.faults, mounts.ExceptionFault{Name: c.Metadata.Name, Problem: err.Error()})
		case time.Now().Before(e.Until):
			s.exceptions = append(s.exceptions, e)
		}
	}
	return s
}

func (s *set) ForRule(rule string, r *admissionv1.AdmissionRequest) *mounts.Exception {
	return s.candidatesFor(rule, &s.byRule, func(e *exception) []pattern { return e.rules }).find(r)
}

func (s *set) ForPath(path string, r *admissionv1.AdmissionRequest) *mounts.Exception {
	return s.candidatesFor(path, &s.byPath, func(e *exception) []pattern { return e.paths }).find(r)
}

// candidates are the exceptions for one rule or path, indexed so that a review looks at few of them.
type candidates struct {
	byName      prefixIndex
	byNamespace prefixIndex // those that have no names
}

func (s *set) candidatesFor(name string, known *sync.Map, patternsOf func(*exception) []pattern) *candidates {
	if c, ok := known.Load(name); ok {
		return c.(*candidates)
	}
	c := &candidates{}
	for _, e := range s.exceptions {
		if anyMatches(patternsOf(e), name) {
			c.add(e)
		}
	}
	known.Store(name, c)
	return c
}

func (c *candidates) add(e *exception) {
	for _, name := range e.names {
		c.byName.add(stemOf(name), e)
	}
	if e.names == nil {
		for _, p := range e.namespaces {
			c.byNamespace.add(p[0], e)
		}
	}
}

func (c *candidates) find(r *admissionv1.AdmissionRequest) *mounts.Exception {
	object := subject{request: r}
	coversNow := func(e *exception) bool {
		return anyMatches(e.namespaces, r.Namespace) &&
			(e.names == nil || slices.ContainsFunc(e.names, object.comesFrom)) &&
			time.Now().Before(e.Until)
	}
	found := c.byNamespace.find(r.Namespace, coversNow)
	if found == nil && c.byName.lists != nil {
		found = c.byName.find(object.name(), coversNow)
	}
	if found == nil {
		return nil
	}
	return &found.Exception
}

// A prefixIndex lists exceptions under what a text has to begin with.
type prefixIndex struct {
	lists   map[string][]*exception
	lengths []int // of the keys
}

func (x *prefixIndex) add(prefix string, e *exception) {
	if x.lists == nil {
		x.lists = map[string][]*exception{}
	}
	x.lists[prefix] = append(x.lists[prefix], e)
	if !slices.Contains(x.lengths, len(prefix)) {
		x.lengths = append(x.lengths, len(prefix))
	}
}

func (x *prefixIndex) find(text string, accept func(*exception) bool) *exception {
	for _, length := range x.lengths {
		if length > len(text) {
			continue
		}
		for _, e := range x.lists[text[:length]] {
			if accept(e) {
				return e
			}
		}
	}
	return nil
}

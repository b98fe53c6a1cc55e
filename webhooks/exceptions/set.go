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

// candidates are the exceptions for one rule or path, sorted so that a review looks at few of them.
type candidates struct {
	byNamespace map[string][]*exception
	byPattern   []namespacePattern
}

type namespacePattern struct {
	pattern
	exception *exception
}

func (s *set) candidatesFor(name string, known *sync.Map, patternsOf func(*exception) []pattern) *candidates {
	if c, ok := known.Load(name); ok {
		return c.(*candidates)
	}
	c := &candidates{byNamespace: map[string][]*exception{}}
	for _, e := range s.exceptions {
		if anyMatches(patternsOf(e), name) {
			c.add(e)
		}
	}
	known.Store(name, c)
	return c
}

func (c *candidates) add(e *exception) {
	for _, p := range e.namespaces {
		if p.isLiteral() {
			c.byNamespace[p[0]] = append(c.byNamespace[p[0]], e)
		} else {
			c.byPattern = append(c.byPattern, namespacePattern{p, e})
		}
	}
}

func (c *candidates) find(r *admissionv1.AdmissionRequest) *mounts.Exception {
	object := subject{request: r}
	for _, e := range c.byNamespace[r.Namespace] {
		if e.coversNow(&object) {
			return &e.Exception
		}
	}
	for _, p := range c.byPattern {
		if p.matches(r.Namespace) && p.exception.coversNow(&object) {
			return &p.exception.Exception
		}
	}
	return nil
}

func (e *exception) coversNow(object *subject) bool {
	isNamed := e.names == nil || slices.ContainsFunc(e.names, object.comesFrom)
	return isNamed && time.Now().Before(e.Until)
}

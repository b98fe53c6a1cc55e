package webhooks

import (
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// A table is an endpoint at one moment, indexed for matching. It never changes.
type table struct {
	pathType  Type
	unmatched Unmatched
	reportAll bool
	router    mounts.Router
	// decides is false for a path that is mounted only because it was rerouted.
	decides bool

	byResource, byKind map[string][]*step
	wildcards          []*step
	kindHandlers       []*step // also in byKind

	known    []Route // all that the path has ever had
	hadTyped bool
}

func (e *endpoint) currentTable() *table {
	if t := e.table.Load(); t != nil {
		return t
	}
	e.wh.mu.RLock()
	defer e.wh.mu.RUnlock()
	t := &table{
		pathType:   e.policy.Type,
		unmatched:  e.policy.Unmatched,
		reportAll:  e.policy.ReportAll,
		router:     e.router,
		decides:    e.registered > 0 || e.policy.Unmatched == DenyUnmatched,
		byResource: map[string][]*step{},
		byKind:     map[string][]*step{},
		known:      slices.Clone(e.removed),
	}
	for _, s := range e.steps {
		t.known = append(t.known, s.route)
		if s.route.isOfKindHandler() {
			t.kindHandlers = append(t.kindHandlers, s)
		}
		switch kind := s.route.Kind.Kind; {
		case kind == Any || kind == "" && s.resource == Any:
			t.wildcards = append(t.wildcards, s)
		case kind != "":
			t.byKind[kind] = append(t.byKind[kind], s)
		default:
			t.byResource[s.resource] = append(t.byResource[s.resource], s)
		}
	}
	t.hadTyped = slices.ContainsFunc(t.known, Route.isTyped)
	e.table.Store(t)
	return t
}

// matchesButForVersion leaves out the one test that match reports on.
func (s *step) matchesButForVersion(r *admissionv1.AdmissionRequest) bool {
	if !rulematch.ListCovers(s.route.Operations, r.Operation) {
		return false
	}
	if !s.route.isForResource() {
		return s.route.coversKind(r)
	}
	target := rulematch.Target{Group: s.route.Resource.Group, Resource: s.resource, Subresource: s.subresource}
	return target.Covers(rulematch.Requested(r))
}

func (r Route) coversKind(request *admissionv1.AdmissionRequest) bool {
	return rulematch.Covers(r.Kind.Group, request.Kind.Group) && rulematch.Covers(r.Kind.Kind, request.Kind.Kind)
}

// versionOf returns the version by which the typed step s goes.
func (s *step) versionOf(r *admissionv1.AdmissionRequest) string {
	if s.route.isOfKindHandler() {
		return r.Kind.Version
	}
	return r.Resource.Version
}

// match appends the chain for r. If only its API version keeps r from every
// typed handler, otherVersion is one of those.
func (t *table) match(chain []*step, r *admissionv1.AdmissionRequest) (_ []*step, otherVersion *step) {
	var inThisVersion, inAnyVersion bool
	for _, candidates := range [...][]*step{t.byResource[r.Resource.Resource], t.byKind[r.Kind.Kind], t.wildcards} {
		for _, s := range candidates {
			switch version := s.route.Resource.Version; {
			case !s.matchesButForVersion(r):
			case s.handler != nil:
				chain = append(chain, s)
			case version == Any:
				chain = append(chain, s)
				inAnyVersion = true
			case version == s.versionOf(r):
				chain = append(chain, s)
				inThisVersion = true
			case otherVersion == nil || !otherVersion.route.isOfKindHandler():
				otherVersion = s
			}
		}
	}
	slices.SortFunc(chain, func(a, b *step) int { return a.order - b.order })
	// A handler for every version does not perform a KindHandler's check.
	if otherVersion == nil || inThisVersion || inAnyVersion && !otherVersion.route.isOfKindHandler() {
		return chain, nil
	}
	return chain, otherVersion
}

// Plan implements [wire.Planner].
func (t *table) Plan(partial *admissionv1.AdmissionRequest) *codec.Type {
	if !t.hadTyped {
		return nil
	}
	chain, _ := t.match(make([]*step, 0, 8), partial)
	for _, s := range chain {
		if s.objectType != nil && !s.objectType.MayKeepInput {
			return s.objectType
		}
	}
	return nil
}

// unmatchedError returns the verdict on a request whose check nobody performs.
func (t *table) unmatchedError(r *admissionv1.AdmissionRequest, otherVersion *step) error {
	if denial := t.otherKindDenial(r, otherVersion); denial != nil {
		return denial
	}
	resource := schema.GroupResource{Group: r.Resource.Group, Resource: resourceName(r)}
	var err error
	switch {
	case otherVersion != nil:
		err = errors.Errorf("the handler for %.256s takes version %s, not %.64q: add a route for that version, "+
			"or name only %[2]s in the rule, with matchPolicy Equivalent",
			resource, otherVersion.route.Resource.Version, r.Resource.Version)
	case t.unmatched == DenyUnmatched:
		err = errors.Errorf("no handler is registered for %s of %.256s", r.Operation, resource)
	case t.unmatched == "" && t.pathType == Validating && slices.ContainsFunc(t.known, Route.isForResource) &&
		!slices.ContainsFunc(t.known, func(route Route) bool { return route.isAbout(r) }):
		err = errors.Errorf("no validator is registered for %.256s: add a route for it, "+
			"take it out of the webhook's rules, or set AllowUnmatched", resource)
	}
	if t.unmatched == DenyUnmatched {
		return err
	}
	return Failure(err)
}

// isAbout reports whether the route names the request's resource or kind, in any
// version, subresource and operation.
func (r Route) isAbout(request *admissionv1.AdmissionRequest) bool {
	if !r.isForResource() {
		return r.coversKind(request)
	}
	target := rulematch.TargetOf(r.Resource.Group, r.Resource.Resource)
	target.Subresource = Any
	return target.Covers(rulematch.Requested(request))
}

func (r Route) isTyped() bool { return r.Resource.Resource != "" }

func (r Route) isForResource() bool { return r.Kind.Kind == "" }

func (r Route) isOfKindHandler() bool { return r.isTyped() && !r.isForResource() }

// resourceName returns "pods" or "pods/exec".
func resourceName(r *admissionv1.AdmissionRequest) string {
	if r.SubResource == "" {
		return r.Resource.Resource
	}
	return r.Resource.Resource + "/" + r.SubResource
}

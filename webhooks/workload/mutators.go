package workload

import (
	"cmp"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/internal/rulematch"
)

// mutators are the functions that one WebHook has from Mutate.
type mutators struct {
	wh *webhooks.WebHook

	mu     sync.Mutex
	byPath map[string][]*rule
	views  map[string]*validatorsView
}

func mutatorsOf(wh *webhooks.WebHook) *mutators {
	type key struct{}
	empty := &mutators{wh: wh, byPath: map[string][]*rule{}, views: map[string]*validatorsView{}}
	return mounts.Of(wh).Attach(key{}, empty).(*mutators)
}

// cleaned returns a path as WebHook.Paths has it.
func cleaned(p string) string { return path.Clean("/" + p) }

// add and its remove have to come before a change to the routes, since views wait for one of those.
func (m *mutators) add(path string, fn rule) (remove func()) {
	path = cleaned(path)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.byPath[path] = append(m.byPath[path], &fn)
	return func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.byPath[path] = slices.DeleteFunc(m.byPath[path], func(other *rule) bool { return other == &fn })
	}
}

func (m *mutators) at(path string) (list []rule) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, fn := range m.byPath[path] {
		list = append(list, *fn)
	}
	return list
}

// beside returns the one view for the validators at path.
func (m *mutators) beside(path string) *validatorsView {
	path = cleaned(path)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.views[path] == nil {
		m.views[path] = &validatorsView{mutators: m, path: path}
	}
	return m.views[path]
}

// A validatorsView is the mutators that are sure to be called for the Pods of what one validating path judges.
type validatorsView struct {
	*mutators
	path   string
	latest atomic.Pointer[plan]
}

type plan struct {
	paths    []mutatingPath // in the API server's order
	outdated <-chan struct{}
}

type mutatingPath struct {
	path, entry string
	mutators    []rule
	// namespaces looks at nothing but a namespace's name.
	namespaces labels.Selector
	reinvoked  bool
}

// calledIn returns the paths that the API server calls for a new Pod in namespace, in turn.
func (v *validatorsView) calledIn(namespace string) []mutatingPath {
	var first, again []mutatingPath
	for _, p := range v.currentPlan().paths {
		if !p.namespaces.Matches(labels.Set{corev1.LabelMetadataName: namespace}) {
			continue
		}
		first = append(first, p)
		if p.reinvoked {
			again = append(again, p)
		}
	}
	if len(first) < 2 {
		return first
	}
	// The API server spares a second call that has nothing new to see. Such a mutator has to be idempotent.
	return append(first, again...)
}

func (v *validatorsView) currentPlan() *plan {
	if p := v.latest.Load(); p != nil {
		select {
		case <-p.outdated:
		default:
			return p
		}
	}
	p := &plan{outdated: v.wh.Changed()}
	infos := v.wh.Paths()
	own := infos[slices.IndexFunc(infos, func(info webhooks.PathInfo) bool { return info.Path == v.path })]
	for _, info := range infos {
		list := v.at(info.Path)
		namespaces, ok := calledBeside(info.Policy, own.Policy)
		if !ok || list == nil {
			continue
		}
		p.paths = append(p.paths, mutatingPath{
			path:       info.Path,
			entry:      cmp.Or(info.Policy.Name, registration.EntryName(info.Path, "")),
			mutators:   list,
			namespaces: namespaces,
			reinvoked:  info.Policy.ReinvocationPolicy == admissionregistrationv1.IfNeededReinvocationPolicy,
		})
	}
	slices.SortFunc(p.paths, func(a, b mutatingPath) int { return cmp.Compare(a.entry, b.entry) })
	v.latest.Store(p)
	return p
}

// calledBeside returns the namespaces in which a mutating path is sure to get the Pods of a validating path's templates.
func calledBeside(mutating, validating webhooks.Policy) (namespaces labels.Selector, ok bool) {
	narrows := func(s, own *metav1.LabelSelector) bool {
		isEmpty := s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0
		return !isEmpty && !equality.Semantic.DeepEqual(s, own)
	}
	switch {
	case mutating.Rules != nil && !slices.ContainsFunc(mutating.Rules, coversNewPods):
		return nil, false
	case len(mutating.MatchConditions) > 0 && !slices.Equal(mutating.MatchConditions, validating.MatchConditions):
		return nil, false
	case narrows(mutating.ObjectSelector, validating.ObjectSelector):
		return nil, false
	case narrows(mutating.NamespaceSelector, validating.NamespaceSelector):
		return selectorOnName(mutating.NamespaceSelector)
	default:
		return labels.Everything(), true
	}
}

func coversNewPods(r admissionregistrationv1.RuleWithOperations) bool {
	return rulematch.ListCovers(r.Operations, admissionregistrationv1.Create) &&
		rulematch.ListCovers(r.APIVersions, "v1") &&
		rulematch.Target{Resource: "pods"}.CoveredBy(r.Rule) &&
		(r.Scope == nil || *r.Scope != admissionregistrationv1.ClusterScope)
}

// selectorOnName reports false if s looks at any other label, which a review does not carry.
func selectorOnName(s *metav1.LabelSelector) (labels.Selector, bool) {
	selector, err := metav1.LabelSelectorAsSelector(s)
	if err != nil {
		return nil, false
	}
	requirements, _ := selector.Requirements()
	isOther := func(r labels.Requirement) bool { return r.Key() != corev1.LabelMetadataName }
	return selector, !slices.ContainsFunc(requirements, isOther)
}

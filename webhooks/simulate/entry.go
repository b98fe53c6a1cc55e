package simulate

import (
	"cmp"

	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// An entry is one path of a configuration.
type entry struct {
	hook registration.Entry // with its defaults
	path string

	namespaces, objects labels.Selector
	conditions          matchconditions.Matcher // nil if there are none
}

func newEntry(hook registration.Entry, t webhooks.Type) (*entry, error) {
	ofNamespaces, err := metav1.LabelSelectorAsSelector(hook.NamespaceSelector)
	if err != nil {
		return nil, err
	}
	objects, err := metav1.LabelSelectorAsSelector(hook.ObjectSelector)
	if err != nil {
		return nil, err
	}
	conditions, err := compileConditions(hook, t)
	if err != nil {
		return nil, err
	}
	path := registration.PathOf(hook.ClientConfig)
	return &entry{hook: hook, path: path, namespaces: ofNamespaces, objects: objects, conditions: conditions}, nil
}

func (e *entry) failsOpen() bool { return *e.hook.FailurePolicy == v1.Ignore }

func (e *entry) wantsSecondCall() bool {
	return *e.hook.ReinvocationPolicy == v1.IfNeededReinvocationPolicy
}

// screen returns what the path would be sent. If that is nil, the Path says why.
func (r *run) screen(e *entry) (Path, *view, error) {
	resource, covered := r.coveredAs(e, r.resource)
	doubt := r.mayBeMisspelt(e)
	if doubt == nil && !covered {
		doubt = r.mayBeCovered(e)
	}
	isSelected := e.objects.Empty() || r.object.isSelectedBy(e.objects) || r.old.isSelectedBy(e.objects)
	switch {
	case !covered && doubt == nil:
		return Path{Path: e.path, SkippedBy: ByRules}, nil, nil
	case !r.isInNamespaces(e.namespaces):
		skipped := Path{Path: e.path, SkippedBy: ByNamespaceSelector}
		if isSelected {
			skipped.Failure = r.doubtAbout(e.namespaces)
		}
		return skipped, nil, nil
	case !isSelected:
		return Path{Path: e.path, SkippedBy: ByObjectSelector}, nil, nil
	case doubt != nil:
		return Path{}, nil, doubt
	}
	v, err := r.viewAs(resource)
	if err != nil {
		return Path{}, nil, cmp.Or(r.refusal, err)
	}
	match, err := r.matchConditions(e, v)
	switch {
	case err == nil && match.Error == nil && !match.Matches:
		return Path{Path: e.path, SkippedBy: ByMatchCondition, Condition: match.FailedConditionName}, nil, nil
	case r.refusal != nil || err != nil:
		return Path{}, nil, cmp.Or(r.refusal, err)
	case match.Error != nil:
		return r.failCondition(e, match.Error), nil, nil //nolint:nilerr // the failure is the path's outcome
	}
	return Path{Path: e.path}, v, nil
}

func (r *run) failCondition(e *entry, cause error) Path {
	if !e.failsOpen() {
		_, name := r.target()
		r.end(webhooks.OutcomeFailed, apierrors.NewForbidden(r.resource.GroupResource(), name, cause))
	}
	return Path{
		Path:      e.path,
		SkippedBy: ByMatchCondition,
		Outcome:   webhooks.OutcomeFailed,
		Failure:   cause.Error(),
		Ignored:   e.failsOpen(),
	}
}

// coveredAs returns the form of resource that the path's rules ask for: the resource
// itself if they cover it, or else the first equivalent one that they cover.
func (r *run) coveredAs(e *entry, resource schema.GroupVersionResource) (schema.GroupVersionResource, bool) {
	covers := func(rule v1.RuleWithOperations, candidate schema.GroupVersionResource) bool {
		operation := admission.Operation(r.request.Operation)
		asked := admission.NewAttributesRecord(
			nil, nil, r.kind, r.namespace, "", candidate, r.subresource, operation, nil, false, nil)
		matcher := rules.Matcher{Rule: rule, Attr: asked}
		return matcher.Matches() && !rules.IsExemptAdmissionConfigurationResource(asked)
	}
	for _, rule := range e.hook.Rules {
		if covers(rule, resource) {
			return resource, true
		}
	}
	if *e.hook.MatchPolicy != v1.Equivalent {
		return resource, false
	}
	for _, rule := range e.hook.Rules {
		for _, other := range r.equivalents(resource, rule.APIVersions) {
			if covers(rule, other) {
				return other, true
			}
		}
	}
	return resource, false
}

// isSelectedBy is false for a nil object, and for one that has no metadata.
func (o *object) isSelectedBy(selector labels.Selector) bool {
	if o == nil {
		return false
	}
	metadata, ok := o.metadata()
	return ok && selector.Matches(labels.Set(metadata.GetLabels()))
}

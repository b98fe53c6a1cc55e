package webhooks

import (
	"cmp"
	"slices"
	"time"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Type says which kind of webhook configuration a path belongs in.
type Type string

// The types of a path. One with only AddHandler's handlers serves without a type.
const (
	Validating Type = "Validating"
	Mutating   Type = "Mutating"
)

// Unmatched says what becomes of a request that no handler matches.
//
// The zero value allows it, unless the path has typed validators and has never
// had a route for the resource: that is a failure, because someone configured a
// check that nobody performs. It is no denial, so that a webhook with failurePolicy
// Ignore blocks nobody during an upgrade.
//
// A request that a typed route matches in all but API version is unmatched, even if a
// [Handler] matches it. What a [KindHandler] denies is denied under every value.
type Unmatched string

const (
	// AllowUnmatched allows unknown resources too. A request that a typed route
	// matches in all but API version still fails.
	AllowUnmatched Unmatched = "Allow"
	// DenyUnmatched denies every request that no handler matches. A route whose
	// handler is removed keeps its rule, so its requests are denied too.
	DenyUnmatched Unmatched = "Deny"
)

// Policy describes one path, which is one entry of a webhook configuration.
// Type, Unmatched and ReportAll affect serving; the rest is for package manifest.
type Policy struct {
	// Type is set by Validate and Mutate. Once set, it cannot change.
	Type      Type
	Unmatched Unmatched
	// ReportAll runs every validator, and denies once with all that they found. That
	// denial stands even if another one fails. On a mutating path it panics.
	ReportAll bool `json:",omitempty"`

	// Name is the entry's name, which clients see in denials. Empty: derived
	// from the path.
	Name string
	// FailurePolicy is Fail if empty.
	FailurePolicy admissionregistrationv1.FailurePolicyType
	// Timeout is in whole seconds from 1 to 30. Zero means 10 seconds.
	Timeout time.Duration
	// SideEffects is None if empty.
	SideEffects admissionregistrationv1.SideEffectClass
	// MatchPolicy is Equivalent if empty.
	MatchPolicy admissionregistrationv1.MatchPolicyType
	// ReinvocationPolicy is for mutating paths, and Never if empty.
	ReinvocationPolicy admissionregistrationv1.ReinvocationPolicyType
	// NamespaceSelector and ObjectSelector match everything if nil.
	NamespaceSelector *metav1.LabelSelector
	ObjectSelector    *metav1.LabelSelector
	MatchConditions   []admissionregistrationv1.MatchCondition
	// Rules are derived from the routes if nil.
	Rules []admissionregistrationv1.RuleWithOperations
}

// SetPolicy replaces the policy of path with a copy of p, before or after the
// path gets its handlers. An empty p.Type keeps the path's type; one that
// contradicts it panics.
func (wh *WebHook) SetPolicy(path string, p Policy) {
	if p.Type != "" && p.Type != Validating && p.Type != Mutating {
		panic(mistake("the policy of %q has the type %q; use webhooks.Validating or webhooks.Mutating", path, p.Type))
	}
	if p.Unmatched != "" && p.Unmatched != AllowUnmatched && p.Unmatched != DenyUnmatched {
		panic(mistake("the policy of %q has Unmatched %q; use webhooks.AllowUnmatched or webhooks.DenyUnmatched", path, p.Unmatched))
	}
	wh.update(path, p.Type, func(e *endpoint) {
		checkReportAll(e.path, p.ReportAll, cmp.Or(p.Type, e.policy.Type))
		if p.Unmatched == DenyUnmatched { // it decides even with no handlers
			e.mount()
		}
		p.Type = e.policy.Type
		e.policy = p.clone()
	})
}

func checkReportAll(path string, reportAll bool, pathType Type) {
	if reportAll && pathType == Mutating {
		panic(mistake("the mutating path %q has ReportAll, but a mutator builds on the ones before it; leave ReportAll to validating paths", path))
	}
}

func (p Policy) clone() Policy {
	p.NamespaceSelector = p.NamespaceSelector.DeepCopy()
	p.ObjectSelector = p.ObjectSelector.DeepCopy()
	p.MatchConditions = slices.Clone(p.MatchConditions)
	p.Rules = slices.Clone(p.Rules)
	for i := range p.Rules {
		p.Rules[i] = *p.Rules[i].DeepCopy()
	}
	return p
}

package simulate

import (
	"cmp"
	"context"
	"reflect"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	webhookerrors "k8s.io/apiserver/pkg/admission/plugin/webhook/errors"
	"k8s.io/apiserver/pkg/apis/audit"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/scope"
)

// A run is one request on its way through the paths.
type run struct {
	cluster *Cluster
	request Request

	object, old *unstructured.Unstructured
	kind        schema.GroupVersionKind
	known       *kind // of the resource; nil if it is not
	resource    schema.GroupVersionResource
	subresource string
	namespace   string
	attributes  admission.Attributes

	ctx           context.Context
	answer        *answer // of the last call
	unconvertible error
	result        Result
}

type runKey struct{}

func runOf(ctx context.Context) *run {
	r, _ := ctx.Value(runKey{}).(*run)
	return r
}

// unaudited keeps the plugins from writing to klog of annotations that clash.
type unaudited struct{ admission.Attributes }

func (unaudited) AddAnnotation(string, string) error                       { return nil }
func (unaudited) AddAnnotationWithLevel(string, string, audit.Level) error { return nil }

// Send returns what the cluster would do with request. An error means that it
// cannot tell, as for a kind that needs its CRD.
func (c *Cluster) Send(ctx context.Context, request Request) (*Result, error) {
	r, err := c.begin(request)
	if err != nil {
		return nil, err
	}
	if r.resource.Empty() && c.hasRuleFor(r.kind.Group) {
		return nil, errors.Errorf("the resource of the kind %.128s is not known, and a rule names its group: check the kind and the apiVersion, or add its CRD", r.kind.GroupKind())
	}
	r.ctx, r.result = context.WithValue(ctx, runKey{}, r), Result{Outcome: webhooks.OutcomeUnmatched, Sent: r.object, Object: r.object}
	if err = r.mutate(); err == nil {
		err = r.validate()
	}
	if err = cmp.Or(ctx.Err(), r.unconvertible, err); err != nil {
		return nil, err
	}
	return &r.result, nil
}

func (c *Cluster) hasRuleFor(group string) bool {
	for _, e := range slices.Concat(c.mutating, c.validating) {
		for _, rule := range e.hook.Rules {
			if slices.Contains(rule.APIGroups, group) || slices.Contains(rule.APIGroups, webhooks.Any) {
				return true
			}
		}
	}
	return false
}

func (r *run) takingPart(entries []*entry) []*entry {
	if r.request.Paths == nil {
		return entries
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !slices.Contains(r.request.Paths, e.path) })
}

func (r *run) mutate() error {
	entries := r.takingPart(r.cluster.mutating)
	if len(entries) == 0 {
		return nil
	}
	r.object = r.object.DeepCopy()
	r.describe()
	for again := r.attributes.GetReinvocationContext(); ; again.SetIsReinvoke() {
		for _, e := range entries {
			p, err := r.screen(e)
			if err == nil && p.SkippedBy == "" {
				err = r.call(e, &p)
			}
			if err != nil {
				return err
			}
			if p.Reinvoked = again.IsReinvoke(); !p.Reinvoked || p.Outcome != "" {
				r.result.Paths = append(r.result.Paths, p)
			}
		}
		if again.IsReinvoke() || !again.ShouldReinvoke() {
			break
		}
	}
	if !reflect.DeepEqual(r.object, r.result.Sent) {
		if r.result.Object = r.object; r.result.Status == nil {
			r.result.Outcome = webhooks.OutcomePatched
		}
	}
	return nil
}

// validate screens every path before it calls any, and then calls them all.
func (r *run) validate() error {
	if o := r.object; r.request.Operation == admissionv1.Create && o.GetName() == "" && o.GetGenerateName() != "" {
		r.object = o.DeepCopy()
		r.object.SetName(names.SimpleNameGenerator.GenerateName(o.GetGenerateName()))
		normalize(r.object)
	}
	r.describe()
	entries, first := r.takingPart(r.cluster.validating), len(r.result.Paths)
	for _, e := range entries {
		p, err := r.screen(e)
		if err != nil {
			return err
		}
		r.result.Paths = append(r.result.Paths, p)
	}
	stopped := r.result.Status != nil
	for i, e := range entries {
		if p := &r.result.Paths[first+i]; p.SkippedBy == "" && stopped {
			p.SkippedBy = ByEarlierPath
		} else if p.SkippedBy == "" {
			if err := r.call(e, p); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) screen(e *entry) (Path, error) {
	if r.result.Status != nil {
		return Path{Path: e.path, SkippedBy: ByEarlierPath}, nil
	}
	p, err := e.screen(r.ctx, r)
	if p.Ignored = p.Failure != "" && e.failsOpen(); p.Failure != "" && !p.Ignored {
		r.end(webhooks.OutcomeFailed, apierrors.NewForbidden(r.resource.GroupResource(), r.attributes.GetName(), errors.New(p.Failure)))
	}
	return p, err
}

// call has e's plugin call it, unless that is a second call which it does not need.
func (r *run) call(e *entry, p *Path) error {
	r.answer = nil
	err := e.plugin.Dispatch(r.ctx, r.attributes, r)
	a := r.answer
	if a == nil {
		return err
	}
	if err == nil && a.response.Patch != nil {
		raw, _ := r.object.MarshalJSON() // it was JSON
		err = errors.Wrap(r.cluster.checkFit(r.kind, raw), "the patch breaks the object")
		normalize(r.object)
	}
	for _, w := range a.report.Warnings {
		if found := (Finding{Path: e.path, Rule: w.Rule, Message: w.Message}); !slices.Contains(r.result.Warnings, found) {
			r.result.Warnings = append(r.result.Warnings, found)
		}
	}
	switch {
	case err != nil: // under every failurePolicy
		p.Outcome, p.Failure = webhooks.OutcomeFailed, err.Error()
		r.end(p.Outcome, apierrors.NewInternalError(err))
	case a.failure != "":
		if p.Outcome, p.Failure, p.Ignored = webhooks.OutcomeFailed, a.failure, e.failsOpen(); !p.Ignored {
			r.end(p.Outcome, apierrors.NewInternalError(errors.Errorf("failed calling webhook %q: %s", e.hook.Name, a.failure)))
		}
	case !a.response.Allowed:
		p.Outcome = webhooks.OutcomeDenied
		r.addViolations(e.path, a.report.Violations, a.response.Result)
		r.end(p.Outcome, webhookerrors.ToStatusErr(e.hook.Name, a.response.Result))
	case a.unmatched:
		p.Outcome = webhooks.OutcomeUnmatched
	case a.response.Patch != nil:
		p.Outcome = webhooks.OutcomePatched
	default:
		p.Outcome = webhooks.OutcomeAllowed
	}
	if r.result.Outcome == webhooks.OutcomeUnmatched && !a.unmatched {
		r.result.Outcome = webhooks.OutcomeAllowed
	}
	return nil
}

func (r *run) addViolations(path string, violations []scope.Violation, denial *metav1.Status) {
	if violations == nil { // it was past a limit
		violations = []scope.Violation{{Message: denial.Message}}
	}
	for _, v := range violations {
		r.result.Violations = append(r.result.Violations, Finding{path, v.Rule, v.Field, v.Message})
	}
}

// end records the first denial, or else the first failure. Of validating paths, a
// cluster reports whichever answers first.
func (r *run) end(outcome webhooks.Outcome, status *apierrors.StatusError) {
	if r.result.Status == nil || r.result.Outcome == webhooks.OutcomeFailed && outcome == webhooks.OutcomeDenied {
		r.result.Outcome, r.result.Status = outcome, &status.ErrStatus
	}
}

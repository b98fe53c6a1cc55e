package simulate

import (
	"context"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// compileConditions returns the API server's own matcher, or nil if hook has no conditions.
func compileConditions(hook registration.Entry, t webhooks.Type) (matchconditions.Matcher, error) {
	var expressions []cel.ExpressionAccessor
	for _, condition := range hook.MatchConditions {
		expressions = append(expressions, (*matchconditions.MatchCondition)(&condition))
	}
	if expressions == nil {
		return nil, nil
	}
	variables := cel.OptionalVariableDeclarations{HasAuthorizer: true}
	compiler := cel.NewConditionCompiler(baseEnvironment())
	compiled := compiler.CompileCondition(expressions, variables, environment.StoredExpressions)
	if faults := compiled.CompilationErrors(); len(faults) > 0 {
		return nil, errors.Wrap(faults[0], "the API server would refuse a match condition")
	}
	// Under Fail the matcher returns the error that Ignore would hide.
	return matchconditions.NewMatcher(compiled, new(v1.Fail), "webhook", string(t), hook.Name), nil
}

// baseEnvironment calls a function whose signature depends on the release of
// k8s.io/apiserver. Older ones ask whether to count costs strictly, as clusters do.
func baseEnvironment() *environment.EnvSet {
	type release = *version.Version
	var build any = environment.MustBaseEnvSet
	if older, ok := build.(func(release, bool) *environment.EnvSet); ok {
		return older(environment.DefaultCompatibilityVersion(), true)
	}
	return build.(func(release) *environment.EnvSet)(environment.DefaultCompatibilityVersion())
}

// matchConditions returns an error if the conditions cannot be judged without a cluster.
func (r *run) matchConditions(e *entry, v *view) (matchconditions.MatchResult, error) {
	if e.conditions == nil {
		return matchconditions.MatchResult{Matches: true}, nil
	}
	// The objects are of the view's kind already, so nothing is needed to convert them.
	versioned, err := admission.NewVersionedAttributes(r.attributes(v), v.kind, nil)
	if err != nil {
		return matchconditions.MatchResult{}, err
	}
	var unanswered error
	ask := func(_ context.Context, question authorizer.Attributes) (authorizer.Decision, string, error) {
		switch authorize := r.cluster.options.Authorize; {
		case authorize == nil:
			unanswered = errors.Errorf("a match condition of %s asks the authorizer, "+
				"which only a cluster or Options.Authorize can answer", e.path)
		case authorize(question):
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	}
	match := e.conditions.Match(r.ctx, versioned, nil, authorizer.AuthorizerFunc(ask))
	return match, unanswered
}

func (r *run) attributes(v *view) admission.Attributes {
	requester := r.request.User
	who := &user.DefaultInfo{Name: requester.Username, UID: requester.UID, Groups: requester.Groups}
	who.Extra = map[string][]string{}
	for key, values := range requester.Extra {
		who.Extra[key] = values
	}
	var options runtime.Object
	if raw := r.options(); raw != nil {
		options, _ = decodeUntyped(raw) // it is JSON
	}
	namespace, name := r.target()
	return admission.NewAttributesRecord(orNil(v.object), orNil(v.old), r.kind, namespace, name,
		r.resource, r.subresource, admission.Operation(r.request.Operation), options, r.request.DryRun, who)
}

func orNil(o *object) runtime.Object {
	if o == nil {
		return nil
	}
	return o.unstructured()
}

package simulate

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/webhook"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/generic"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/matchconditions"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/mutating"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/namespace"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/object"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/predicates/rules"
	"k8s.io/apiserver/pkg/admission/plugin/webhook/validating"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
)

// An entry is one path, in a plugin of its own. The plugin does not say why it
// skips an entry, so the selectors and conditions are taken out of it, and the API
// server's matchers for those are asked one by one.
type entry struct {
	mutating   *v1.MutatingWebhook // or
	validating *v1.ValidatingWebhook

	path       string
	failsOpen  bool
	whole      webhook.WebhookAccessor
	rulesOnly  webhook.WebhookAccessor
	plugin     *generic.Webhook
	namespaces namespace.Matcher
	conditions matchconditions.Matcher // nil if there are none
}

func (e *entry) load(handler http.Handler, namespaces listers.NamespaceLister) error {
	// The informers never start: their stores are filled in by hand.
	noClient := struct{ kubernetes.Interface }{}
	factory := informers.NewSharedInformerFactory(noClient, 0)
	err := e.newPlugin(factory)
	address, _ := url.Parse(*e.whole.GetClientConfig().URL) // Build has made it
	if e.path = address.Path; err != nil {
		return err
	}
	e.failsOpen = e.whole.GetFailurePolicy() != nil && *e.whole.GetFailurePolicy() == v1.Ignore
	e.namespaces = namespace.Matcher{NamespaceLister: namespaces, Client: noClient}
	e.plugin.SetExternalKubeClientSet(noClient)
	e.plugin.SetExternalKubeInformerFactory(factory)
	e.plugin.SetAuthenticationInfoResolverWrapper(func(webhookutil.AuthenticationInfoResolver) webhookutil.AuthenticationInfoResolver {
		return &webhookutil.AuthenticationInfoResolverDelegator{ClientConfigForFunc: func(string) (*rest.Config, error) {
			return &rest.Config{WrapTransport: func(http.RoundTripper) http.RoundTripper { return transport{handler} }}, nil
		}}
	})
	if err := e.plugin.ValidateInitialization(); err != nil {
		return err
	}
	e.plugin.SetReadyFunc(func() bool { return true })
	return e.compileConditions()
}

func (e *entry) newPlugin(factory informers.SharedInformerFactory) error {
	all, stores := &metav1.LabelSelector{}, factory.Admissionregistration().V1()
	if h := e.mutating; h != nil {
		bare := *h
		h.NamespaceSelector, h.ObjectSelector = cmp.Or(h.NamespaceSelector, all), cmp.Or(h.ObjectSelector, all)
		bare.NamespaceSelector, bare.ObjectSelector, bare.MatchConditions = all, all, nil
		e.whole, e.rulesOnly = webhook.NewMutatingWebhookAccessor(h.Name, "", h), webhook.NewMutatingWebhookAccessor(h.Name, "", &bare)
		plugin, err := mutating.NewMutatingWebhook(nil)
		if err != nil {
			return err
		}
		e.plugin = plugin.Webhook
		return stores.MutatingWebhookConfigurations().Informer().GetStore().Add(&v1.MutatingWebhookConfiguration{Webhooks: []v1.MutatingWebhook{bare}})
	}
	h, bare := e.validating, *e.validating
	h.NamespaceSelector, h.ObjectSelector = cmp.Or(h.NamespaceSelector, all), cmp.Or(h.ObjectSelector, all)
	bare.NamespaceSelector, bare.ObjectSelector, bare.MatchConditions = all, all, nil
	e.whole, e.rulesOnly = webhook.NewValidatingWebhookAccessor(h.Name, "", h), webhook.NewValidatingWebhookAccessor(h.Name, "", &bare)
	plugin, err := validating.NewValidatingAdmissionWebhook(nil)
	if err != nil {
		return err
	}
	e.plugin = plugin.Webhook
	return stores.ValidatingWebhookConfigurations().Informer().GetStore().Add(&v1.ValidatingWebhookConfiguration{Webhooks: []v1.ValidatingWebhook{bare}})
}

func (e *entry) compileConditions() error {
	var expressions []cel.ExpressionAccessor
	for _, c := range e.whole.GetMatchConditions() {
		expressions = append(expressions, (*matchconditions.MatchCondition)(&c))
	}
	if expressions == nil {
		return nil
	}
	compiler := cel.NewConditionCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
	compiled := compiler.CompileCondition(expressions, cel.OptionalVariableDeclarations{HasAuthorizer: true}, environment.StoredExpressions)
	if faults := compiled.CompilationErrors(); len(faults) > 0 {
		return errors.Wrap(faults[0], "the API server would refuse a match condition")
	}
	// Under Fail it returns the error that Ignore would hide.
	e.conditions = matchconditions.NewMatcher(compiled, new(v1.Fail), "webhook", e.whole.GetType(), e.whole.GetName())
	return nil
}

// screen returns what keeps e from being called, if anything does.
func (e *entry) screen(ctx context.Context, r *run) (Path, error) {
	skipped := func(by Filter) (Path, error) { return Path{Path: e.path, SkippedBy: by}, nil }
	invocation, status := e.plugin.ShouldCallHook(ctx, e.rulesOnly, r.attributes, r, nil)
	if status != nil {
		return Path{}, status
	}
	if invocation == nil || rules.IsExemptAdmissionConfigurationResource(r.attributes) {
		return skipped(ByRules)
	}
	inNamespace, status := e.namespaces.MatchNamespaceSelector(e.whole, r.attributes)
	selected, otherStatus := new(object.Matcher).MatchObjectSelector(e.whole, r.attributes)
	switch status = cmp.Or(status, otherStatus); {
	case status != nil:
		return Path{}, status
	case !inNamespace:
		return skipped(ByNamespaceSelector)
	case !selected:
		return skipped(ByObjectSelector)
	case e.conditions == nil:
		return skipped("")
	}
	return e.screenByConditions(ctx, r, invocation.Kind)
}

func (e *entry) screenByConditions(ctx context.Context, r *run, kind schema.GroupVersionKind) (Path, error) {
	versioned, err := admission.NewVersionedAttributes(r.attributes, kind, r)
	if err != nil {
		return Path{}, err
	}
	authorize := r.cluster.options.Authorize
	match := e.conditions.Match(ctx, versioned, nil, authorizer.AuthorizerFunc(func(_ context.Context, a authorizer.Attributes) (authorizer.Decision, string, error) {
		if authorize == nil {
			err = errors.Errorf("a match condition of %s asks the authorizer, which only a cluster or Options.Authorize can answer", e.path)
		} else if authorize(a) {
			return authorizer.DecisionAllow, "", nil
		}
		return authorizer.DecisionNoOpinion, "", nil
	}))
	p := Path{Path: e.path}
	if !match.Matches {
		p.SkippedBy, p.Condition = ByMatchCondition, match.FailedConditionName
	}
	if match.Error != nil {
		p.Outcome, p.Failure = webhooks.OutcomeFailed, match.Error.Error()
	}
	return p, err
}

func (e *entry) coversExactly(a admission.Attributes) bool {
	return !rules.IsExemptAdmissionConfigurationResource(a) && slices.ContainsFunc(e.whole.GetRules(), func(rule v1.RuleWithOperations) bool {
		return (&rules.Matcher{Rule: rule, Attr: a}).Matches()
	})
}

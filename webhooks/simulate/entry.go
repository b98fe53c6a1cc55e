package simulate

import (
	"cmp"
	"context"
	"net/http"

	"github.com/pkg/errors"
	v1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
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
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// An entry is one path, in a plugin of its own. The plugin does not say why it
// skips an entry, so the selectors and conditions are taken out of it, and the API
// server's matchers for those are asked one by one.
type entry struct {
	hook    registration.Entry
	mutates bool

	path       string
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
	e.path = registration.PathOf(e.hook.ClientConfig)
	if err := e.newPlugin(factory); err != nil {
		return err
	}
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
	registration.SetDefaults(&e.hook, e.mutates)
	bare := e.hook
	bare.NamespaceSelector, bare.ObjectSelector, bare.MatchConditions = &metav1.LabelSelector{}, &metav1.LabelSelector{}, nil
	e.whole, e.rulesOnly = webhook.NewMutatingWebhookAccessor("", "", &e.hook), webhook.NewMutatingWebhookAccessor("", "", &bare)
	configuration, stores := &registration.Configuration{Webhooks: []registration.Entry{bare}}, factory.Admissionregistration().V1()
	if e.mutates {
		plugin, err := mutating.NewMutatingWebhook(nil)
		if err != nil {
			return err
		}
		e.plugin = plugin.Webhook
		return stores.MutatingWebhookConfigurations().Informer().GetStore().Add(configuration)
	}
	plugin, err := validating.NewValidatingAdmissionWebhook(nil)
	if err != nil {
		return err
	}
	e.plugin = plugin.Webhook
	return stores.ValidatingWebhookConfigurations().Informer().GetStore().Add(registration.ToValidating(configuration))
}

func (e *entry) failsOpen() bool { return *e.hook.FailurePolicy == v1.Ignore }

func (e *entry) compileConditions() error {
	var expressions []cel.ExpressionAccessor
	for _, c := range e.hook.MatchConditions {
		expressions = append(expressions, (*matchconditions.MatchCondition)(&c))
	}
	if expressions == nil {
		return nil
	}
	compiler := cel.NewConditionCompiler(baseEnvironment())
	compiled := compiler.CompileCondition(expressions, cel.OptionalVariableDeclarations{HasAuthorizer: true}, environment.StoredExpressions)
	if faults := compiled.CompilationErrors(); len(faults) > 0 {
		return errors.Wrap(faults[0], "the API server would refuse a match condition")
	}
	// Under Fail it returns the error that Ignore would hide.
	e.conditions = matchconditions.NewMatcher(compiled, new(v1.Fail), "webhook", e.whole.GetType(), e.hook.Name)
	return nil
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

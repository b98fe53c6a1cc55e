// Package rules is a cluster's policy, for everything that makes Pods and for Ingresses.
package rules

import (
	"context"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/exceptions"
	"github.com/hookmux/hookmux/webhooks/lookup"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

// Namespace is where the webhook runs, and where its exceptions are kept.
const Namespace = "policy"

type (
	request = webhooks.Request[corev1.PodTemplateSpec]
	rule    = func(context.Context, *request) error
)

// A Stage names a rule, and says how strictly it is applied.
type Stage func(name string, fn rule) rule

// Stages are the steps by which a rule is switched on: "warn", "new" and "enforce".
var Stages = map[string]Stage{
	"warn":    webhooks.WarnOnly[corev1.PodTemplateSpec],
	"new":     func(name string, fn rule) rule { return webhooks.Named(name, webhooks.OnlyNewViolations(fn)) },
	"enforce": webhooks.Named[corev1.PodTemplateSpec],
}

// Register adds the rules to wh. Those for Pods are applied at stage.
func Register(wh *webhooks.WebHook, stage Stage) {
	exempt := manifest.ExceptNamespaces("kube-system", Namespace)
	namespaces := lookup.For[corev1.Namespace](wh, corev1.SchemeGroupVersion.WithResource("namespaces"), "")
	exceptions.Enable(wh, Namespace)

	wh.SetPolicy("/pods", webhooks.Policy{ReportAll: true, NamespaceSelector: exempt})
	workload.Validate(wh, "/pods", stage("pinned-images", pinnedImages))
	workload.Validate(wh, "/pods", stage("owner", owner(namespaces)))
	workload.Validate(wh, "/pods", stage("host-network", hostNetwork))
	workload.Validate(wh, "/pods", stage("fixed-account", fixedAccount))

	wh.SetPolicy("/defaults", webhooks.Policy{
		NamespaceSelector: exempt,
		// A later webhook may add a sidecar, or replace the security context.
		ReinvocationPolicy: admissionregistrationv1.IfNeededReinvocationPolicy,
	})
	workload.Mutate(wh, "/defaults", webhooks.Named("seccomp", defaultSeccomp))

	ingresses := networkingv1.SchemeGroupVersion.WithResource("ingresses")
	route := webhooks.On("/ingresses", ingresses, admissionv1.Create, admissionv1.Update)
	unique := uniqueHost(lookup.For[ingress](wh, ingresses, ""))
	// Two Ingresses that share a host already must stay editable.
	webhooks.Validate(wh, route, webhooks.Named("unique-host", webhooks.OnlyNewViolations(unique)))
}

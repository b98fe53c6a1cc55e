// Package rules is a cluster's policy for everything that makes Pods.
package rules

import (
	"context"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/workload"
)

type request = webhooks.Request[corev1.PodTemplateSpec]
type rule = func(context.Context, *request) error

var spec = field.NewPath("spec")

// Stages are the steps by which a rule is switched on: "warn", "new" and "enforce".
var Stages = map[string]func(string, rule) rule{
	"warn": webhooks.WarnOnly[corev1.PodTemplateSpec], "enforce": webhooks.Named[corev1.PodTemplateSpec],
	"new": func(name string, fn rule) rule {
		return func(ctx context.Context, r *request) error {
			if byController(r) { // it may be replacing the Pod of an old violator
				return webhooks.WarnOnly(name, fn)(ctx, r)
			}
			return webhooks.Named(name, webhooks.OnlyNewViolations(fn))(ctx, r)
		}
	},
}

func byController(r *request) bool {
	return slices.Contains(r.UserInfo.Groups, "system:serviceaccounts:kube-system") || r.UserInfo.Username == "system:kube-controller-manager"
}

// Register adds the rules to wh, at one of the Stages. cluster returns a client, and an informer's lister.
func Register(wh *webhooks.WebHook, stage func(string, rule) rule, cluster func(context.Context) (kubernetes.Interface, listers.NamespaceLister)) {
	wh.SetPolicy("/pods", webhooks.Policy{ReportAll: true, NamespaceSelector: manifest.ExceptNamespaces("kube-system", "policy")})
	workload.Validate(wh, "/pods", stage("pinned-images", func(_ context.Context, r *request) error {
		var errs field.ErrorList
		check := func(list string, i int, image string) {
			if !strings.Contains(image, "@sha256:") {
				errs = append(errs, field.Invalid(spec.Child(list).Index(i).Child("image"), image, "pin it by digest"))
			}
		}
		for i, c := range r.New.Spec.InitContainers {
			check("initContainers", i, c.Image)
		}
		for i, c := range r.New.Spec.Containers {
			check("containers", i, c.Image)
		}
		for i, c := range r.New.Spec.EphemeralContainers { // kubectl debug adds these
			check("ephemeralContainers", i, c.Image)
		}
		return errs.ToAggregate()
	}))
	workload.Validate(wh, "/pods", stage("owner", func(ctx context.Context, r *request) error {
		client, namespaces := cluster(ctx)
		namespace, err := namespaces.Get(r.Namespace)
		if err != nil { // it may be newer than the cache
			namespace, err = client.CoreV1().Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{})
		}
		if err != nil || r.New.Labels["owner"] == namespace.Labels["owner"] {
			return webhooks.Failure(err)
		}
		owner := field.NewPath("metadata", "labels").Key("owner")
		return field.ErrorList{field.Invalid(owner, r.New.Labels["owner"], "must equal the namespace's label")}.ToAggregate()
	}))
	workload.Validate(wh, "/pods", stage("host-network", func(ctx context.Context, r *request) error {
		if !r.New.Spec.HostNetwork || byController(r) { // whoever wrote its template was asked
			return nil
		}
		ask := authorizationv1.SubjectAccessReviewSpec{User: r.UserInfo.Username, UID: r.UserInfo.UID, Groups: r.UserInfo.Groups, Extra: map[string]authorizationv1.ExtraValue{},
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: r.Namespace, Verb: "use", Group: "policy.example.com", Resource: "hostnetwork"}}
		for key, values := range r.UserInfo.Extra {
			ask.Extra[key] = authorizationv1.ExtraValue(values)
		}
		client, _ := cluster(ctx)
		answer, err := client.AuthorizationV1().SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{Spec: ask}, metav1.CreateOptions{})
		if err != nil || answer.Status.Allowed {
			return webhooks.Failure(err)
		}
		return errors.New("you may not use hostnetwork.policy.example.com") // not in a list, so it guards all of an old violator
	}))
	workload.Validate(wh, "/pods", stage("fixed-account", func(_ context.Context, r *request) error {
		if r.Old == nil {
			return nil
		}
		return validation.ValidateImmutableField(r.New.Spec.ServiceAccountName, r.Old.Spec.ServiceAccountName, spec.Child("serviceAccountName")).ToAggregate()
	}))
}

// Package rules is a cluster's policy for everything that makes Pods.
package rules

import (
	"context"
	"errors"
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

// A Cluster returns a client, and an informer's lister.
type Cluster func(context.Context) (kubernetes.Interface, listers.NamespaceLister)

// Register adds the rules to wh.
func Register(wh *webhooks.WebHook, stage Stage, cluster Cluster) {
	exempt := manifest.ExceptNamespaces("kube-system", "policy")
	wh.SetPolicy("/pods", webhooks.Policy{ReportAll: true, NamespaceSelector: exempt})
	workload.Validate(wh, "/pods", stage("pinned-images", pinnedImages))
	workload.Validate(wh, "/pods", stage("owner", cluster.owner))
	workload.Validate(wh, "/pods", stage("host-network", cluster.hostNetwork))
	workload.Validate(wh, "/pods", stage("fixed-account", fixedAccount))
}

func pinnedImages(_ context.Context, r *request) error {
	var errs field.ErrorList
	for path, container := range workload.Containers(&r.New.Spec) {
		if !strings.Contains(container.Image, "@sha256:") {
			errs = append(errs, field.Invalid(path.Child("image"), container.Image, "pin it by digest"))
		}
	}
	return errs.ToAggregate()
}

// owner wants the label owner to be the same as on the namespace.
func (cluster Cluster) owner(ctx context.Context, r *request) error {
	client, namespaces := cluster(ctx)
	namespace, err := namespaces.Get(r.Namespace)
	if err != nil { // the namespace may be newer than the cache
		namespace, err = client.CoreV1().Namespaces().Get(ctx, r.Namespace, metav1.GetOptions{})
	}
	if err != nil {
		return webhooks.Failure(err)
	}
	owner := r.New.Labels["owner"]
	if owner == namespace.Labels["owner"] {
		return nil
	}
	path := field.NewPath("metadata", "labels").Key("owner")
	return field.ErrorList{field.Invalid(path, owner, "must equal the namespace's label")}.ToAggregate()
}

// hostNetwork asks RBAC whether the requester may use the host's network.
func (cluster Cluster) hostNetwork(ctx context.Context, r *request) error {
	if !r.New.Spec.HostNetwork || r.Copied { // for a copy, whoever wrote its template was asked
		return nil
	}
	client, _ := cluster(ctx)
	reviews := client.AuthorizationV1().SubjectAccessReviews()
	answer, err := reviews.Create(ctx, mayUseHostNetwork(r), metav1.CreateOptions{})
	if err != nil {
		return webhooks.Failure(err)
	}
	if answer.Status.Allowed {
		return nil
	}
	// An error that names no field guards the whole of an old violator.
	return errors.New("you may not use hostnetwork.policy.example.com")
}

func mayUseHostNetwork(r *request) *authorizationv1.SubjectAccessReview {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, values := range r.UserInfo.Extra {
		extra[key] = authorizationv1.ExtraValue(values)
	}
	return &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   r.UserInfo.Username,
		UID:    r.UserInfo.UID,
		Groups: r.UserInfo.Groups,
		Extra:  extra,
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Namespace: r.Namespace,
			Verb:      "use",
			Group:     "policy.example.com",
			Resource:  "hostnetwork",
		},
	}}
}

func fixedAccount(_ context.Context, r *request) error {
	if r.Old == nil {
		return nil
	}
	path := field.NewPath("spec", "serviceAccountName")
	errs := validation.ValidateImmutableField(r.New.Spec.ServiceAccountName, r.Old.Spec.ServiceAccountName, path)
	return errs.ToAggregate()
}

package e2e

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
)

// The API server acts on configurations, roles and CRDs some time after it has stored them.
// The functions here wait for that. It learns of the objects of one resource in the order of
// their writes, so once it acts on a marker, it also acts on all that came before.

func newMarkerName() string { return "marker-" + strings.ToLower(rand.Text()) }

// settleConfigurations returns once every write so far to a webhook configuration is in effect.
func settleConfigurations() error {
	name := newMarkerName()
	meta := metav1.ObjectMeta{Name: name}
	selecting := func(value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{name: value}}
	}
	// No such Service exists, so a call fails at once, and the error names the entry.
	nowhere := registrationv1.WebhookClientConfig{Service: &registrationv1.ServiceReference{Namespace: name, Name: name}}
	rules := []registrationv1.RuleWithOperations{{
		Operations: []registrationv1.OperationType{registrationv1.Create},
		Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"configmaps"}},
	}}
	entry, none, versions := name+".example.com", new(registrationv1.SideEffectClassNone), []string{"v1"}

	mutators := admin.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err := mutators.Create(ctx, &registrationv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []registrationv1.MutatingWebhook{{
		Name: entry, ClientConfig: nowhere, Rules: rules, ObjectSelector: selecting("mutating"), SideEffects: none, AdmissionReviewVersions: versions,
	}}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = mutators.Delete(ctx, name, metav1.DeleteOptions{}) }()
	validators := admin.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err = validators.Create(ctx, &registrationv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []registrationv1.ValidatingWebhook{{
		Name: entry, ClientConfig: nowhere, Rules: rules, ObjectSelector: selecting("validating"), SideEffects: none, AdmissionReviewVersions: versions,
	}}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	defer func() { _ = validators.Delete(ctx, name, metav1.DeleteOptions{}) }()

	isCalled := func(value string) bool {
		probe := configMap(name)
		probe.Labels = selecting(value).MatchLabels
		return says(errOf(admin.CoreV1().ConfigMaps("default").Create(ctx, probe, dryRun)), entry)
	}
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return isCalled("mutating") && isCalled("validating"), nil
	})
	if err != nil {
		return fmt.Errorf("wait for the webhook configurations to take effect: %w", err)
	}
	return nil
}

// settleRights returns once every write so far to a role or a binding is in effect.
func settleRights(t testing.TB) {
	t.Helper()
	name, api := newMarkerName(), admin.RbacV1()
	meta, user := metav1.ObjectMeta{Name: name}, []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}}
	getting := func(resource string) []rbacv1.PolicyRule {
		return []rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{name}, Resources: []string{resource}}}
	}
	const namespace = "default"
	must(api.Roles(namespace).Create(ctx, &rbacv1.Role{ObjectMeta: meta, Rules: getting("near")}, metav1.CreateOptions{}))
	must(api.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: getting("far")}, metav1.CreateOptions{}))
	must(api.RoleBindings(namespace).Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: meta, Subjects: user, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: name},
	}, metav1.CreateOptions{}))
	must(api.ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, Subjects: user, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name},
	}, metav1.CreateOptions{}))

	may := func(resource string) bool {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User:               name,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Group: name, Resource: resource},
		}}
		return must(admin.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})).Status.Allowed
	}
	eventually(t, "the roles take effect", func() bool { return may("near") && may("far") })
}

// awaitResource returns once discovery lists a custom resource in each version, which
// an operator needs to start. kubectl wait would fail on a CRD that has no conditions yet.
func awaitResource(t testing.TB, resource schema.GroupResource, versions ...string) {
	t.Helper()
	awaitResourceIn(t, admin, resource, versions...)
}

func awaitResourceIn(t testing.TB, cluster kubernetes.Interface, resource schema.GroupResource, versions ...string) {
	t.Helper()
	within(t, time.Minute, "discovery lists "+resource.String(), func() bool {
		_, lists, _ := cluster.Discovery().ServerGroupsAndResources() // another group may be coming or going
		return !slices.ContainsFunc(versions, func(version string) bool { return !isListed(lists, resource.WithVersion(version)) })
	})
}

func isListed(lists []*metav1.APIResourceList, resource schema.GroupVersionResource) bool {
	return slices.ContainsFunc(lists, func(list *metav1.APIResourceList) bool {
		isNamed := func(r metav1.APIResource) bool { return r.Name == resource.Resource }
		return list.GroupVersion == resource.GroupVersion().String() && slices.ContainsFunc(list.APIResources, isNamed)
	})
}

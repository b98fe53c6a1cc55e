package standalone

import (
	"cmp"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A permission is for named objects, unless it has no names.
type permission struct {
	resource  schema.GroupResource
	namespace string // empty: the objects are cluster-scoped, or in any namespace
	names     []string
	verbs     []string // Run does not start without these
	optional  []string
}

// permissions has no right to create the configurations, so that deleting them
// removes them for good, even while replicas still run.
func (o *Options) permissions() []permission {
	if o.ServeOnly {
		return nil
	}
	keep, adopt := []string{"get", "watch", "update"}, cmp.Or(o.Adopt, &cluster.AdoptOptions{})
	names := registration.Config(o.config()).Names(adopt.ValidatingNames, adopt.MutatingNames)
	own := []string{o.Name}
	list := []permission{
		{admissionregistrationv1.Resource("validatingwebhookconfigurations"), "", names[0], keep, nil},
		{admissionregistrationv1.Resource("mutatingwebhookconfigurations"), "", names[1], keep, nil},
		// With "create", an object that was deleted is replaced.
		{coordinationv1.Resource("leases"), o.Namespace, own, []string{"get", "update"}, []string{"create"}},
	}
	if o.URL == "" {
		list = append(list, permission{corev1.Resource("services"), o.Namespace, own, []string{"get"}, nil},
			// To see whether the Service that an entry calls is another install's, or gone.
			permission{corev1.Resource("services"), "", nil, nil, []string{"get"}})
	}
	if o.Adopt == nil { // to remove the rules along with the namespace
		list = append(list, permission{corev1.Resource("namespaces"), "", []string{o.Namespace}, nil, []string{"get", "watch"}})
	}
	if o.CertDir == "" {
		list = append(list, permission{corev1.Resource("secrets"), o.Namespace, own, keep, []string{"create", "patch"}})
	} else { // to delete the key of a CA that the files have replaced
		list = append(list, permission{corev1.Resource("secrets"), o.Namespace, own, nil, []string{"get", "update"}})
	}
	if len(o.CRDs) > 0 {
		list = append(list, permission{schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}, "", o.CRDs, keep, nil})
	}
	return list
}

// rbac leaves out a role that would have no rules.
func (o *Options) rbac(w Workload) []runtime.Object {
	var namespaced, clusterWide []rbacv1.PolicyRule
	for _, p := range o.permissions() {
		rule := rbacv1.PolicyRule{
			APIGroups: []string{p.resource.Group}, Resources: []string{p.resource.Resource},
			ResourceNames: slices.Clone(p.names), Verbs: slices.Concat(p.verbs, p.optional),
		}
		if p.namespace != "" {
			namespaced = append(namespaced, rule)
		} else {
			clusterWide = append(clusterWide, rule)
		}
	}
	// The prefix keeps a webhook called "view" from replacing the cluster's role, and
	// the namespace keeps two installs apart.
	clusterMeta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: "hookmux:" + o.Namespace + ":" + o.Name, Labels: o.labels()}
	}
	subjects := func() []rbacv1.Subject {
		return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: o.Name, Namespace: o.Namespace}}
	}
	objects := []runtime.Object{&corev1.ServiceAccount{ObjectMeta: o.meta()}}
	if rules := slices.Concat(clusterWide, w.Rules); len(rules) > 0 {
		objects = append(objects, &rbacv1.ClusterRole{ObjectMeta: clusterMeta(), Rules: rules}, &rbacv1.ClusterRoleBinding{
			ObjectMeta: clusterMeta(), Subjects: subjects(), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterMeta().Name},
		})
	}
	if rules := slices.Concat(namespaced, w.NamespacedRules); len(rules) > 0 {
		objects = append(objects, &rbacv1.Role{ObjectMeta: o.meta(), Rules: rules}, &rbacv1.RoleBinding{
			ObjectMeta: o.meta(), Subjects: subjects(), RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: o.Name},
		})
	}
	return objects
}

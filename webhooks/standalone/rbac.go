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
	keep := []string{"get", "watch", "update"}
	adopt := cmp.Or(o.Adopt, &cluster.AdoptOptions{})
	names := registration.Config(o.config()).Names(adopt.ValidatingNames, adopt.MutatingNames)
	own := func(resource schema.GroupResource, verbs []string, optional ...string) permission {
		return permission{resource, o.Namespace, []string{o.Name}, verbs, optional}
	}
	list := []permission{
		{resource: admissionregistrationv1.Resource("validatingwebhookconfigurations"), names: names[0], verbs: keep},
		{resource: admissionregistrationv1.Resource("mutatingwebhookconfigurations"), names: names[1], verbs: keep},
		// With "create", an object that was deleted is replaced.
		own(coordinationv1.Resource("leases"), []string{"get", "update"}, "create"),
	}
	if o.URL == "" {
		list = append(list, own(corev1.Resource("services"), []string{"get"}))
		// This tells whether the Service that an entry calls is another install's, or gone.
		list = append(list, permission{resource: corev1.Resource("services"), optional: []string{"get"}})
	}
	if o.Adopt == nil { // the replicas remove their rules along with their namespace
		list = append(list, permission{
			resource: corev1.Resource("namespaces"), names: []string{o.Namespace}, optional: []string{"get", "watch"},
		})
	}
	if o.CertDir == "" {
		list = append(list, own(corev1.Resource("secrets"), keep, "create", "patch"))
	} else { // the replicas delete the key of a CA that the files have replaced
		list = append(list, own(corev1.Resource("secrets"), nil, "get", "update"))
	}
	if len(o.CRDs) > 0 {
		crds := schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}
		list = append(list, permission{resource: crds, names: o.CRDs, verbs: keep})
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
			ObjectMeta: clusterMeta(),
			Subjects:   subjects(),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: clusterMeta().Name},
		})
	}
	if rules := slices.Concat(namespaced, w.NamespacedRules); len(rules) > 0 {
		objects = append(objects, &rbacv1.Role{ObjectMeta: o.meta(), Rules: rules}, &rbacv1.RoleBinding{
			ObjectMeta: o.meta(),
			Subjects:   subjects(),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: o.Name},
		})
	}
	return objects
}

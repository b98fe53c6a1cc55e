package standalone

import (
	"cmp"
	"maps"
	"slices"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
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

// lookUps returns the rights to read what the handlers have declared. The cache checks those itself.
func lookUps(wh *webhooks.WebHook) (list []permission) {
	for _, dependency := range mounts.Of(wh).Dependencies() {
		resource, namespace := dependency.Reads()
		p := permission{resource: resource.GroupResource(), namespace: namespace, verbs: []string{"get", "list", "watch"}}
		repeats := func(earlier permission) bool { return earlier.resource == p.resource && earlier.namespace == namespace }
		if !slices.ContainsFunc(list, repeats) {
			list = append(list, p)
		}
	}
	return list
}

// rbac returns the ServiceAccount, and a role for the cluster and for each namespace in which it has rights.
func (o *Options) rbac(wh *webhooks.WebHook, w Workload) []runtime.Object {
	rules := map[string][]rbacv1.PolicyRule{} // by namespace
	for _, p := range slices.Concat(o.permissions(), lookUps(wh)) {
		rules[p.namespace] = append(rules[p.namespace], rbacv1.PolicyRule{
			APIGroups:     []string{p.resource.Group},
			Resources:     []string{p.resource.Resource},
			ResourceNames: slices.Clone(p.names),
			Verbs:         slices.Concat(p.verbs, p.optional),
		})
	}
	rules[""] = append(rules[""], w.Rules...)
	rules[o.Namespace] = append(rules[o.Namespace], w.NamespacedRules...)

	objects := []runtime.Object{&corev1.ServiceAccount{ObjectMeta: o.meta()}}
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		if len(rules[namespace]) > 0 {
			objects = append(objects, o.grant(namespace, rules[namespace])...)
		}
	}
	return objects
}

// grant returns a role with rules, and its binding. With no namespace, they are for the cluster.
func (o *Options) grant(namespace string, rules []rbacv1.PolicyRule) []runtime.Object {
	// The prefix keeps a webhook called "view" from replacing a role of that name, and
	// the install's namespace keeps two installs apart.
	name := "hookmux:" + o.Namespace + ":" + o.Name
	if namespace == o.Namespace {
		name = o.Name
	}
	meta := func() metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Namespace: namespace, Labels: o.labels()}
	}
	subjects := []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: o.Name, Namespace: o.Namespace}}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}
	if namespace == "" {
		role.Kind = "ClusterRole"
		return []runtime.Object{
			&rbacv1.ClusterRole{ObjectMeta: meta(), Rules: rules},
			&rbacv1.ClusterRoleBinding{ObjectMeta: meta(), Subjects: subjects, RoleRef: role},
		}
	}
	return []runtime.Object{
		&rbacv1.Role{ObjectMeta: meta(), Rules: rules},
		&rbacv1.RoleBinding{ObjectMeta: meta(), Subjects: subjects, RoleRef: role},
	}
}

package standalone

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A permission is for named objects only.
type permission struct {
	resource  schema.GroupResource
	namespace string // empty: the objects are cluster-scoped
	names     []string
	verbs     []string // Run does not start without these
	toCreate  []string // and these let it replace an object that was deleted
}

// permissions has no right to create the configurations, so that deleting them
// removes them for good, even while replicas still run.
func (o *Options) permissions() []permission {
	const registration = "admissionregistration.k8s.io"
	keep, config := []string{"get", "watch", "update"}, o.config()
	list := []permission{
		{schema.GroupResource{Group: registration, Resource: "validatingwebhookconfigurations"}, "", []string{config.Name}, keep, nil},
		{schema.GroupResource{Group: registration, Resource: "mutatingwebhookconfigurations"}, "", []string{config.MutatingName}, keep, nil},
		{schema.GroupResource{Group: "coordination.k8s.io", Resource: "leases"}, o.Namespace, []string{o.Name}, []string{"get", "update"}, []string{"create"}},
	}
	if o.URL == "" {
		list = append(list, permission{schema.GroupResource{Resource: "services"}, o.Namespace, []string{o.Name}, []string{"get"}, nil})
	}
	if o.CertDir == "" {
		list = append(list, permission{schema.GroupResource{Resource: "secrets"}, o.Namespace, []string{o.Name}, keep, []string{"create", "patch"}})
	}
	if len(o.CRDs) > 0 {
		list = append(list, permission{schema.GroupResource{Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions"}, "", o.CRDs, keep, nil})
	}
	return list
}

func (o *Options) policyRules() (namespaced, clusterWide []rbacv1.PolicyRule) {
	for _, p := range o.permissions() {
		rule := rbacv1.PolicyRule{
			APIGroups: []string{p.resource.Group}, Resources: []string{p.resource.Resource},
			ResourceNames: slices.Clone(p.names), Verbs: slices.Concat(p.verbs, p.toCreate),
		}
		if p.namespace != "" {
			namespaced = append(namespaced, rule)
		} else {
			clusterWide = append(clusterWide, rule)
		}
	}
	return namespaced, clusterWide
}

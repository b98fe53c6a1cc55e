package registration

import "k8s.io/apimachinery/pkg/runtime/schema"

// An Essential is a resource that has to be written before a webhook that is down
// can serve again.
type Essential struct {
	schema.GroupResource
	// Kind is empty for a subresource.
	Kind string
	// Bare says that the object in the request may lack the webhook's labels.
	Bare bool
}

// Essentials returns every Essential.
func Essentials() []Essential {
	of := func(group, resource, kind string, bare bool) Essential {
		return Essential{schema.GroupResource{Group: group, Resource: resource}, kind, bare}
	}
	return []Essential{
		of("", "pods", "Pod", false),
		of("", "pods/binding", "", true),
		of("", "pods/status", "", false),
		of("", "serviceaccounts", "ServiceAccount", false),
		of("", "serviceaccounts/token", "", true),
		of("", "services", "Service", false),
		of("", "endpoints", "Endpoints", false),
		of("discovery.k8s.io", "endpointslices", "EndpointSlice", false),
		of("apps", "deployments", "Deployment", false),
		of("apps", "deployments/scale", "", true),
		of("apps", "deployments/status", "", false),
		of("apps", "replicasets", "ReplicaSet", false),
		of("apps", "replicasets/status", "", false),
		// A replica replaces these without labels if they are deleted.
		of("", "secrets", "Secret", true),
		of("coordination.k8s.io", "leases", "Lease", true),
	}
}

// Package simulate shows what a cluster would do with an object, in memory.
//
//	cluster, err := simulate.New(wh, simulate.Options{})
//	result, err := cluster.Send(ctx, simulate.Request{Object: pod})
//
// The request goes through all of a WebHook's paths, by the configurations from
// [manifest.Build]. So rules, selectors, match conditions, failure policies, order and
// reinvocation all count. Handlers get the object as a cluster would give it to them:
// with its defaults and, for a custom resource, pruned and validated by its CRD.
// The package opens no socket, and writes nothing to klog.
//
// # What needs a running cluster
//
// Other webhooks play no part, nor does admission that reads other objects, such as a
// LimitRange. A Service gets no addresses, and built-in kinds are not validated beyond
// their labels, their annotations, and the names and the types of their fields.
//
// # Files
//
//   - cluster.go makes a Cluster, and kinds.go finds the resource of each kind.
//     guess.go refuses a kind whose resource is in doubt.
//   - request.go starts a run, and send.go takes it through the mutators and the validators.
//     prepare.go is what happens between those.
//   - stock.go holds the objects that the cluster has. lookups.go gives them to handlers,
//     and apply.go updates one from a manifest.
//   - namespaces.go holds the Namespaces, and applies their manifests.
//   - entry.go and conditions.go decide whether a path is called, and call.go calls it.
//   - object.go reads and defaults an object, unknown.go finds the fields that its
//     Go type lacks, and versions.go converts and patches it in the version that a rule asks for.
//   - internal/builtin knows the built-in kinds, and internal/custom applies a CRD.
package simulate

// Package simulate shows what a cluster would do with an object, in memory.
//
//	cluster, err := simulate.New(wh, simulate.Options{})
//	result, err := cluster.Send(ctx, simulate.Request{Object: pod})
//
// The request goes through all of a WebHook's paths, by the configurations from
// [manifest.Build]. So rules, selectors, match conditions, failure policies, order and
// reinvocation all count. Handlers get the object as a cluster would give it to them:
// with its defaults and, for a custom resource, pruned and validated by its CRD.
// The package opens no socket, and writes nothing to klog. Only it and package cli link k8s.io/apiserver.
//
// # What needs a running cluster
//
// Other webhooks play no part, nor does admission that reads other objects, such as a
// LimitRange. A Service gets no addresses, and built-in kinds are not validated beyond
// their labels, their annotations, and the names and the types of their fields.
package simulate

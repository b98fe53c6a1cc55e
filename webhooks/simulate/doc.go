// Package simulate shows what a cluster would do with an object, in memory.
//
//	cluster, err := simulate.New(wh, simulate.Options{})
//	result, err := cluster.Send(ctx, simulate.Request{Object: pod})
//
// The request goes through all of a WebHook's paths, by way of the API server's own
// admission plugins and the configurations from [manifest.Build]. So rules,
// selectors, match conditions, failure policies, order and reinvocation all count.
// It opens no socket, and writes nothing to klog.
//
// # What it cannot do
//
// The rest of the API server plays no part: built-in admission, other webhooks,
// validation, and the defaults of built-in kinds and of CRDs. A handler sees a Pod
// as it was written, with no imagePullPolicy, and nothing is pruned. Built-in kinds
// cannot be converted to another version.
package simulate

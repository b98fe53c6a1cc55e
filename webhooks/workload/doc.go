// Package workload applies one rule to every built-in kind that makes Pods.
//
//	workload.Mutate(wh, "/defaults", pullAlways)
//	workload.Validate(wh, "/pods", noHostPID)
//
// [Mutate] edits Pods, and never a template. [Validate] judges Pods, and judges a template
// as its Pods will be, with those edits. [Containers] walks all the containers of either.
package workload

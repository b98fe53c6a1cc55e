// Package workload applies one rule to every built-in kind that makes Pods.
//
// [Validate] and [Mutate] register a function on Pod templates, and [Containers]
// walks all the containers of one. In the source, kinds.go lists the kinds, and
// controllers.go the controllers that make one kind from another.
package workload

// Package lookup gives a rule the other objects that it reads. Declare them once, where you register the rule:
//
//	namespaces := lookup.For[corev1.Namespace](wh, corev1.SchemeGroupVersion.WithResource("namespaces"), "")
//
// Then read them in the rule, with the review's context:
//
//	namespace, err := namespaces.Get(ctx, "", r.Namespace)
//
// All else follows from the declaration:
//
//   - standalone.Install grants the rights, and standalone.Run keeps a [Cache].
//   - A controller with its own server starts a [Cache] itself.
//   - The command audit lists the objects once, with its user's credentials.
//   - The command check and package simulate answer from the objects that they are given.
//
// A cache lags behind the cluster, so two requests at once can both pass a rule
// that wants a value to be unique.
//
// # Without a cluster
//
// check, audit and simulate hide an object from look-ups while they judge its creation, as it would
// not exist yet. So both of two manifests that share a host are denied, where a cluster would admit the first.
//
// In check, look-ups see the cluster as it is once the whole input is applied, with defaults. A cluster
// agrees only if a looked-up object is applied before those that need it. A Get fails on an object that has two
// different manifests, or one that the API server could not read. A List has the last manifest.
//
// In check, a Get of the request's own Namespace fails unless that Namespace is given. In simulate,
// it finds a Namespace with only its name, unless Options.StrictNamespaces is set.
package lookup

// Package cluster keeps a cluster in step with a webhook.
//
// [Apply] writes configurations once. [Adopt] takes over ones that a chart
// installed, once. A [Reconciler] goes on doing either, and can also keep the
// webhook's certificate in a [Secret] and its CA in every configuration.
//
// All writes are conditional, none is made when nothing differs, and any number
// of replicas may run at once.
package cluster

// Package cluster keeps a cluster in step with a webhook.
//
// [Apply] writes configurations once. [Adopt] takes over ones that a chart
// installed, once. A [Reconciler] goes on doing either, and can also keep the
// webhook's certificate in a [Secret] and its CA in every configuration.
//
// All writes are conditional, none is made when nothing differs, and any number
// of replicas may run at once.
//
// # Which file does what
//
// Writing once:
//   - apply.go merges a Set into live configurations, and selectors.go their selectors.
//   - adopt.go points a chart's entries at the webhook, and parking.go prunes them.
//   - goal.go reaches what either wants, and ownership.go spares another install's entries.
//   - annotations.go has the stored formats.
//   - object.go, configuration.go and crds.go read, write and watch one object.
//
// A running Reconciler is a replica. replica.go wires its parts together:
//   - rules.go knows what the replica wants, and writes that while it leads.
//     namespace.go withdraws it, and rollout.go reads another version's entries.
//   - internal/rollout/plan.go decides which rollouts are safe, and may turn ready.
//   - readiness.go is the gate, which holds the replica back until its checks are enforced.
//   - election.go competes for the Lease.
//   - certificate.go keeps the certificate, as trust.go decides. It comes from
//     credentials.go or secret.go, and its CAs go where cabundle.go finds bundles.
//     trust.go also retires the own CA after a move to another issuer. Package certs times the usual rotation.
//   - callers.go lists the objects that call the webhook, and journal.go logs.
//   - restore.go undoes a development run.
package cluster

// Package hookmux is the root of a library for Kubernetes admission webhooks. It
// has no code; start with package [github.com/hookmux/hookmux/webhooks], or
// with docs/tutorial.md in the repository.
//
// Each package does one job, and a program links only the packages that it imports.
//
// To write handlers:
//
//   - webhooks routes reviews to handlers, and answers them.
//   - webhooks/workload applies one rule to every kind that makes Pods.
//   - webhooks/lookup gives a rule the other objects that it reads.
//   - webhooks/exceptions excuses objects from a rule, for a time.
//   - webhooks/conversion converts custom resources between versions.
//   - webhooks/controllerruntime, a module of its own, runs an operator's handlers unchanged.
//
// To test them:
//
//   - webhooks/webhooktest unit tests handlers with fake reviews.
//   - webhooks/simulate shows what a cluster would do with an object.
//
// To run them:
//
//   - webhooks/cli gives a program the commands serve, install, check and audit.
//   - webhooks/standalone serves, and keeps configurations and certificates current, in one call.
//   - webhooks/metrics and webhooks/tracing report to Prometheus and OpenTelemetry.
//
// The parts of standalone, for a program that has some of its own:
//
//   - webhooks/server serves TLS and probes, and drains.
//   - webhooks/certs issues, renews and loads certificates.
//   - webhooks/manifest derives the webhook configurations from the routes.
//   - webhooks/cluster keeps the configurations and the certificate Secret current.
package hookmux

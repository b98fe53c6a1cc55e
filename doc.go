// Package hookmux is the root of a library for Kubernetes admission webhooks. It
// has no code; start with package [github.com/hookmux/hookmux/webhooks], or
// with docs/tutorial.md in the repository.
//
// Each package does one job, and a program links only the packages that it imports:
//
//   - webhooks routes reviews to handlers, and answers them.
//   - webhooks/workload applies one rule to every kind that makes Pods.
//   - webhooks/webhooktest unit tests handlers with fake reviews.
//   - webhooks/conversion converts custom resources between versions.
//   - webhooks/metrics and webhooks/tracing report to Prometheus and OpenTelemetry.
//   - webhooks/manifest derives the webhook configurations from the routes.
//   - webhooks/certs issues, renews and loads certificates.
//   - webhooks/server serves TLS and probes, and drains.
//   - webhooks/lookup gives a rule the other objects that it reads.
//   - webhooks/cluster keeps the configurations and the certificate Secret current.
//   - webhooks/standalone serves, and keeps configurations and certificates current, in one call.
//   - webhooks/simulate shows what a cluster would do with an object.
//   - webhooks/cli gives a program the commands serve, install, check and audit.
//   - webhooks/controllerruntime, a module of its own, runs an operator's handlers unchanged.
package hookmux

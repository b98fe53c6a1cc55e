// Package controllerruntime runs an operator's defaulters, validators and
// conversions on hookmux, unchanged. It is a module of its own, so that other
// programs do not depend on controller-runtime.
//
// An operator moves in steps, each of which can be released by itself:
//
//   - [Server] takes the place of controller-runtime's webhook server.
//   - [NewWebhookManagedBy] takes the place of ctrl.NewWebhookManagedBy, one
//     webhook at a time. It works with either server.
//   - [Secret] takes the place of cert-manager, if you like.
//
// [Default], [Validate] and [Convert] register the same handlers without a manager.
//
// docs/migrating.md has the whole move as a diff, and lists how the answers differ.
//
// # Files
//
// builder.go registers a kind's handlers with a manager. admission.go wraps a defaulter
// or a validator, context.go makes its context, and answer.go reads its result.
// convert.go links Hubs, and converters.go serves a manager's conversions.
//
// server.go starts and stops a Server, and manager.go ties it to a manager. tls.go finds
// its certificate, which secret.go may issue. telemetry.go leads logs and metrics to the manager's.
package controllerruntime

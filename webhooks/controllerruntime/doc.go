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
package controllerruntime

// Package controllerruntime runs an operator's defaulters, validators and
// conversions on hookmux, unchanged:
//
//	mgr, err := ctrl.NewManager(config, ctrl.Options{WebhookServer: &controllerruntime.Server{}})
//	...
//	err = controllerruntime.NewWebhookManagedBy(mgr, &apiv2.Widget{}).WithValidator(validator).Complete()
//
// An operator moves in steps, each of which can be released by itself:
//
//   - [Server] takes the place of controller-runtime's webhook server.
//   - [NewWebhookManagedBy] takes the place of ctrl.NewWebhookManagedBy, one
//     webhook at a time. It works with either server.
//   - [Secret] takes the place of cert-manager or cert-controller, if you like.
//
// [Default], [Validate] and [Convert] register the same handlers without a manager.
// docs/migrating.md has the whole move as a diff. The package is a module of its own,
// so that other programs do not depend on controller-runtime.
//
// # How the answers differ
//
// Warnings, status errors, codes and messages reach the client as before, and a panic is
// still a denial. A test sends the same reviews through both libraries, and finds these
// differences and no others. An unknown field is one that the Go type lacks.
//
// Where controller-runtime loses data:
//
//   - An unknown field in a list item that moves: it stays on its item, and not at its index.
//   - An explicit zero that Go omits, in a list item that moves: it stays on its item too.
//   - An unknown field in a list item that is copied, or in an omitzero struct that is set or cleared:
//     the field is kept.
//   - A defaulter drops one of two list items that differ only in unknown fields: the item that was
//     meant goes, and not always the last.
//   - A defaulter rebuilds a list item that has an unknown field: the request is denied if hookmux
//     cannot tell which item it is. controller-runtime leaves the field at its index.
//   - A defaulter writes an integer over 2⁵³: it is exact, and not rounded.
//   - A conversion meets a field that the source type lacks: the field is kept. If its parent is gone,
//     the conversion fails.
//   - A conversion does not copy the metadata: the labels and annotations are kept. To drop one, delete it.
//
// At a limit:
//
//   - A warning with a control character, or a repeated one: it is sent on one line, trimmed, and once.
//     The API server would drop it.
//   - A long message or cause, or very many causes or warnings: a message is cut at 4 KiB, a cause at
//     1 KiB, and the lists at 100 causes and 256 warnings.
//   - A quantity with over 64 digits, or over two in its exponent: it is denied with 400, since parsing
//     it can outlast the timeout.
//   - A review over 7 MiB: it is served, within the limits of [webhooks.WebHook].
//   - The handler's context: it ends up to a second before the API server gives up. If the handler
//     returns the context's error, as it is or wrapped with %w, the review fails as it would by timing out.
//
// Where controller-runtime answers with an error:
//
//   - A status with no reason or no message: they are filled in. A panic gets the reason InternalError.
//   - Another kind or version: the denial, with 400, names both kinds. As before, a validator passes
//     any CONNECT, and a defaulter any DELETE.
//   - An object that does not fit its Go type: the denial, with 400, names the field.
//   - An update that repairs an object which does not fit, or only removes its finalizers: the validator
//     checks the repair, and the removal is allowed. With controller-runtime the object is stuck.
//   - A conversion fails: the message also names the object.
//   - A conversion to the object's own version: the object passes through. The API server never asks for one.
package controllerruntime

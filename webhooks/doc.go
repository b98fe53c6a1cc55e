// Package webhooks routes Kubernetes admission reviews to chains of handlers.
//
// A [WebHook] mounts its paths on an [net/http.ServeMux] that a controller already
// has. [Validate] and [Mutate] register functions on Go objects, for a resource;
// [WebHook.AddHandler] registers one on the raw review, for a kind.
//
// # Chains
//
// Each path has one chain. The handlers that match a request run in the order of
// their registration, each seeing the object with all earlier patches applied,
// until one denies or fails. The answer carries one patch that does all of it.
// With [Policy.ReportAll], every validator runs.
//
// A request that no handler matches is allowed, unless that would let a
// configured check go unperformed: see [Unmatched].
//
// # Denials and failures
//
// An error from a handler is a denial, which stands under every failurePolicy.
// Field errors give 422 Invalid; Invalid, Forbidden and BadRequest API errors
// pass through; see [Deny] for the rest. Any other error gives 403 from a typed
// handler, and 500 from a [Handler].
//
// A failure means that the webhook could not decide. It is answered with HTTP
// 500, and the API server applies the failurePolicy. An error marked by
// [Failure] is one, as are a panic, a patch that does not apply, and the error
// of the handler's context, which ends just before the API server gives up.
// An object that is too costly to read, or that does not fit a handler's type, is
// denied: no requester may make the webhook fail.
//
// # The source
//
// A review goes one way, and serve.go has those steps:
//
//   - room.go waits for memory, and match.go finds the handlers.
//   - middleware.go and chain.go run them. typed.go calls a typed handler, with objects from
//     decoded.go, unless kind.go or misfit.go refuses those.
//   - finding.go, status.go and denial.go turn an error into a denial, and lateness.go deals with timeouts.
//   - answer.go, result.go and log.go report the verdict.
//
// The wrappers are in rule.go, trial.go, ratchet.go and within.go. Registration is in
// registry.go, and the limits are fields in webhook.go.
package webhooks

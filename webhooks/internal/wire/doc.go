// Package wire reads the API server's requests within bounds of time and memory,
// and writes the answers, for admission and conversion alike.
//
//   - intake.go has the limits on a request's bytes, and makes large requests take turns.
//   - body.go holds those bytes, room.go the budget for decoded objects, and stack.go that for deep nesting.
//   - deadline.go reads a request's timeout.
//   - envelope.go decodes a review of either kind, and admission.go an AdmissionReview.
//   - object.go and update.go decode the objects in the same pass.
//   - reply.go and response.go write refusals, failures and responses.
package wire

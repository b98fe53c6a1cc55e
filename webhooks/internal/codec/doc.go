// Package codec reads and writes JSON with the meaning that the API server's
// codec gives it: case-sensitive keys, and int64 for whole numbers inside any.
//
//   - codec.go and untyped.go decode an object into a user's [Type].
//   - size.go has the limit on what an object may decode to, and weights.go what each value counts for.
//   - quantity.go refuses quantities that would take too long to parse, and costly.go finds them quickly.
//   - misfit.go says what does not fit a type, and salvage.go decodes the rest.
//   - same.go compares two objects through a type.
//   - fields.go, omit.go, untagged.go, reach.go and kind.go read Go types.
//   - scanner.go and members.go read JSON in place.
package codec

package webhooks

import "context"

// Within runs fn on a part of the object, such as a custom resource's Pod template. fn names
// fields from that part down, and the requester sees them under field. It nests with the other wrappers.
//
// part is called for New and for Old, and returns a pointer into its argument, so
// that a mutator's edits count. It returns nil for an object that has no such part.
// If New has none, or on a DELETE if Old has none, fn is not called. The rest of
// fn's request is about the whole object.
func Within[T, U any](field string, part func(*T) *U, fn func(context.Context, *Request[U]) error) func(context.Context, *Request[T]) error {
	if part == nil || fn == nil {
		panic(mistake("Within %q: a function is nil; pass one that finds the part, and one that judges it", field))
	}
	return func(ctx context.Context, whole *Request[T]) error {
		r := &Request[U]{
			AdmissionRequest: whole.AdmissionRequest,
			PartialOld:       whole.PartialOld,
			Copied:           whole.Copied,
			scope:            whole.scope,
		}
		root := whole.scope.pathOf(field)
		r.scope.root = root
		if whole.New != nil {
			r.New = part(whole.New)
		}
		if whole.Old != nil {
			r.Old = part(whole.Old)
		}
		if r.New == nil && (whole.New != nil || r.Old == nil) {
			return nil
		}

		inPlace := r.New
		err := fn(ctx, r)
		switch {
		case r.New == inPlace || inPlace == nil:
		case r.New == nil:
			whole.New = nil // a mistake in a mutator, which the chain reports
		default:
			*inPlace = *r.New
		}
		return label{root: root}.mark(err)
	}
}

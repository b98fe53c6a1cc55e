package mounts

// A Rehearsal runs the mutators of a path inside a validator, to learn what they will do to an object that does not exist yet.
type Rehearsal struct {
	Path string
	// Request is a copy of the validator's *webhooks.Request[T], with what the mutators are to see.
	// Its New gets their edits, if those count.
	Request any
	// Mutate is a func(context.Context, *webhooks.Request[T]) error.
	Mutate any
	// Silent keeps warnings and log lines from everybody.
	Silent bool
}

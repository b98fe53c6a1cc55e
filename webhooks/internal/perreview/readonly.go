package perreview

// ReadOnly is embedded in a type whose handlers neither change nor keep their objects.
// All of a review's handlers for that type then get the same objects, and not a copy each.
type ReadOnly struct{}

func (ReadOnly) readOnly() {}

// IsReadOnly reports whether T embeds [ReadOnly].
func IsReadOnly[T any]() bool {
	_, ok := any((*T)(nil)).(interface{ readOnly() })
	return ok
}

package codec

// Salvage returns as much of data as fits t. A value that does not fit is left at its
// zero value, and so is a list that takes the object past limit.
func (t *Type) Salvage(data []byte, limit int64) any {
	// Going on past misfits can take more memory than Size has told the caller.
	size, _ := t.weights.weigh(data, limit)
	_, over := t.weights.goingOn().weigh(data, min(limit, size+limit/8))

	kept := make([]byte, 0, len(data))
	var from int64
	for _, cut := range over {
		kept = append(kept, data[from:cut.start]...)
		kept = append(kept, "null"...)
		from = cut.end
	}
	kept = append(kept, data[from:]...)

	value, _ := t.decode(kept, lenient) // the error is the first misfit
	return value
}

// Package codec reads and writes JSON with the meaning that the API server's
// codec gives it: case-sensitive keys, and int64 for whole numbers inside any.
// [TypeFor] gives the [Type] that decodes an object, within bounds of time and memory.
package codec

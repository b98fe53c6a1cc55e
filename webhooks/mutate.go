package webhooks

import "context"

// Mutate is like [Validate], but makes the path mutating, and fn may edit r.New.
// The patch holds just those edits: whatever fn leaves alone stays as it arrived, and
// so does an unknown field, which is one that T lacks. A raw handler that diffs the
// marshalled object writes more than that, so if fn replaces one, see [Route.WriteGoForm].
//
// A DELETE has nothing to edit, so naming it panics, and [Any] leaves it out.
//
// # Values
//
//   - Setting a field creates the parents that are missing or null.
//   - Zeroing an omitempty number or string removes it, as a client-go update does.
//   - Turning a bool off writes false, since a removed field would get the schema's default.
//   - Setting a pointer, slice or map to nil, or clearing a metav1.Time or a RawExtension,
//     removes the field, with the unknown fields inside it.
//   - Zeroing or replacing a struct that is no list item keeps its unknown fields.
//   - A new value is written as encoding/json would, but without nil fields and without
//     empty omitempty structs.
//   - A nil in a map[string]any, and a null in raw JSON, are written as null.
//   - 1.0 and 1e3 in raw JSON are written as the API server stores them, as 1 and 1000.
//     Otherwise each update would raise the generation.
//
// A type with its own MarshalJSON counts as raw JSON, and what it omits is removed.
//
// # List items
//
// An item that moves takes its unknown fields along. A slice does not record which item
// went where, so items are recognised by the addresses of their strings, even the empty
// ones. Assigning, sorting and DeepCopy keep those addresses. A literal, a computed
// string and a part of a string are new strings. An item's key is its patchMergeKey, or else its name.
//
//  1. Two items match, also across lists, if the name is the same and the new item has
//     every string of the old one that still exists anywhere. A renamed item matches only
//     if it is at its old index and otherwise untouched.
//  2. An item that has an old item's key, as a string, and none of its strings is a
//     replacement, if another item of its list stays. It gets no unknown fields.
//  3. The remaining items match if they are equal, or else have the same key.
//  4. If nothing moved, items match by index where T shows too little of them: no string,
//     one field, or not their name.
//  5. An old item was dropped if it had two strings or more, and no new item has its name
//     or, lacking names, any of its texts. An item is new if it only borrows strings from
//     an item that stays, as a sidecar may take the app's image.
//  6. Any other item is in doubt. If it has unknown fields, the request is denied.
//
// So a replacement does keep the old item's unknown fields in three cases:
//
//   - No item of the list stays. That is also what a round trip through JSON leaves.
//   - It takes a string from the old item. That is also what an edit in place leaves.
//   - T shows one string of the item, and the new item is equal to the old one.
//
// To be rid of unknown fields, remove the value in one handler and add yours in the next.
//
// # Size and time
//
// Inserting or removing an item is one operation. For a new order, or past 32 such
// operations, one operation rewrites the list. If the operations would be several times
// the size of the object, one operation replaces the object.
//
// The time to build a patch grows in line with the object. For that to hold, a request is
// denied if items that moved to another list are nested more than 16 deep.
func Mutate[T any](wh *WebHook, r Route, fn func(context.Context, *Request[T]) error) (remove func()) {
	return wh.registerTyped(newTypedStep(r, fn), Mutating)
}

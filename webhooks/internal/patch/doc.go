// Package patch builds the JSON patch that answers a review, out of the patches
// that handlers wrote and the edits that they made to Go values. A conversion uses
// it in the same way, to do a function's edits to the object that arrived.
//
// A [Document] holds the object as JSON. [Document.Diff] walks the Go value before
// and after the edit, and changes the JSON only where the two differ. So a field
// that the Go type lacks, an unknown field, stays as it is.
//
// # An example
//
// Lists are the hard part. An unknown field has to stay on its item, but a Go slice
// does not record which item went where. Say a mutator's type shows only the name
// and the image of these containers:
//
//	{"name":"web",   "image":"nginx", "tty":true}
//	{"name":"db",    "image":"redis", "stdin":true}
//	{"name":"proxy", "image":"other", "command":["sh"]}
//
// Before the mutator runs, package clone marks each string in a list item: it gives
// it an address of its own. Call those web₁ and nginx₂, db₃ and redis₄, proxy₅ and
// other₆. Assignments and sorts keep an address. A literal or a computed string has no mark.
//
//	c := pod.Containers
//	c[2] = container{Name: "proxy", Image: "envoy"} // a replacement
//	pod.InitContainers = []container{c[1]}          // a copy
//	slices.SortFunc(c, byName)                      // a sort
//
// That leaves the containers {db₃ redis₄}, {proxy envoy}, {web₁ nginx₂}, and the
// init container {db₃ redis₄}.
//
// The sort: each old item is a source of strings, and what a new item has of one
// source is a holding. The last container holds all the strings of the old "web",
// which is therefore its origin. The two are paired, and "tty" moves to the end.
// So it goes for "db".
//
// The replacement: the new "proxy" holds no string of the old one, although other
// items of the list stay. So it was built anew, and does not get "command".
//
// The copy: the init container has no old item in its own list. A trace of the whole
// object finds its origin, the old "db". It is written from that item's JSON, with "stdin".
//
// Had the mutator also renamed "web", that item would hold only nginx₂. It could be
// "web", or a new container that took its image. Diff does not guess: an item in
// doubt that has an unknown field gives a [Refusal].
package patch

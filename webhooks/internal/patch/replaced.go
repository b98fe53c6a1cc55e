package patch

import (
	"slices"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
)

// findReplaced marks the old items that a mutator dropped for a new item with the
// same key, as an injector does with a container that has its sidecar's name.
// Paired by that key, the old item would pass its unknown fields on to the new one.
//
// That needs an item that stays. In a list that was rebuilt as a whole, say through
// JSON, every item looks new and none is meant to be.
func (m *matcher) findReplaced() {
	if m.converting || !slices.ContainsFunc(m.new, m.stays) {
		return
	}
	namesakes := map[string]*item{}
	continued := map[*source]bool{} // a new item with its key holds one of its strings
	for _, fresh := range unpaired(m.new) {
		key := m.textKey(fresh)
		namesakes[key] = fresh
		for _, h := range m.trace.holdings(fresh) {
			if m.textKey(h.item) == key {
				continued[h.source] = true
			}
		}
	}
	for i, old := range unpaired(m.old) {
		key := m.textKey(old)
		namesake := namesakes[key]
		if key == "" || namesake == nil || !old.isStruct() || !old.hasMarked(key) || continued[m.trace.sourceOf(old)] {
			continue
		}
		// port.Name = "http" leaves an equal item that has lost its only string.
		if old.Own == 1 && m.equal(old.view, namesake.view) {
			continue
		}
		// With no unknown field, pairing gives the same object from a smaller patch.
		old.replaced = m.at.item(i).unknown(old.view) != nil
	}
}

// stays reports whether a new item is an old one, as its strings prove.
func (m *matcher) stays(fresh item) bool { return fresh.traced && m.read(&fresh).Marked }

// textKey returns an item's merge key if that is a string, or else its name, or "".
func (m *matcher) textKey(it *item) string {
	if key, ok := m.mergeKeyOf(it); ok && key.text() != "" {
		return key.text()
	}
	return it.name
}

// hasMarked reports whether text is one of the item's marked strings.
func (it *item) hasMarked(text string) bool {
	return slices.ContainsFunc(it.Strings, func(s clone.String) bool { return s.Address != 0 && s.Text == text })
}

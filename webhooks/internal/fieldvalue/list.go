package fieldvalue

import (
	"cmp"
	"encoding/json"
)

const noOrigin = -1

// origins returns, for each updated item, the index of the stored item with the same
// key, or noOrigin. Items that share a key are paired in their order.
func origins(old, updated []any, mergeKey string) []int {
	waiting := map[string][]int{}
	for i, item := range old {
		key := keyOf(item, mergeKey)
		waiting[key] = append(waiting[key], i)
	}
	result := make([]int, len(updated))
	for i, item := range updated {
		key := keyOf(item, mergeKey)
		result[i] = noOrigin
		if candidates := waiting[key]; len(candidates) > 0 {
			result[i] = candidates[0]
			waiting[key] = candidates[1:]
		}
	}
	return result
}

// keyOf returns the item's merge key, or else its name. An item with neither is its
// own key, and so is known again only if it has not changed.
func keyOf(item any, mergeKey string) string {
	members, _ := item.(map[string]any)
	if key, ok := members[cmp.Or(mergeKey, "name")]; ok {
		item = key
		if mergeKey != "" { // the API server tells ports apart by this too, which no tag says
			item = []any{key, members["protocol"]}
		}
	}
	encoded, _ := json.Marshal(item) // it was decoded from JSON
	return string(encoded)
}

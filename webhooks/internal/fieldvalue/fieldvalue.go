// Package fieldvalue tells whether an update leaves the field alone that a field
// error names, such as spec.containers[1].image. It is for webhooks.OnlyNewViolations.
//
// The path is one into the updated object. It is followed through both objects at
// once, and through their Go type. If containers[1] is called "web", the path goes
// on in whichever stored container is called "web".
package fieldvalue

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// An Update is a stored object and its next version. It compares each part of them
// once, however often it is asked. A nil Update keeps nothing.
type Update struct {
	root         place
	keepsContent bool
	// Both of these are by the path in the updated object.
	equal   map[string]bool
	origins map[string][]int
}

// Compare returns the Update from one Go value to another, or nil if they cannot be encoded.
func Compare(old, updated any) *Update {
	oldJSON, oldErr := asJSON(old)
	updatedJSON, updatedErr := asJSON(updated)
	if oldErr != nil || updatedErr != nil || updatedJSON == nil {
		return nil
	}
	value := reflect.ValueOf(updated)
	for value.Kind() == reflect.Pointer || value.Kind() == reflect.Interface {
		value = value.Elem()
	}
	return &Update{
		root:         place{old: oldJSON, updated: updatedJSON, goType: known(value.Type())},
		keepsContent: reflect.DeepEqual(content(oldJSON), content(updatedJSON)),
		equal:        map[string]bool{},
		origins:      map[string][]int{},
	}
}

func asJSON(value any) (decoded any, err error) {
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	err = utiljson.Unmarshal(encoded, &decoded)
	return decoded, err
}

// content returns object with only the labels and the annotations of its metadata.
func content(object any) any {
	members, _ := object.(map[string]any)
	metadata, ok := members["metadata"].(map[string]any)
	if !ok {
		return object
	}
	members = maps.Clone(members)
	members["metadata"] = []any{metadata["labels"], metadata["annotations"]}
	return members
}

// KeepsContent reports whether the update leaves alone the labels, the annotations
// and all outside the metadata.
func (u *Update) KeepsContent() bool { return u != nil && u.keepsContent }

// Keeps reports whether the field at path has the value that it had, and returns the
// path that it had. With mayBeAbsent, a field that both objects lack counts as kept.
//
// A path that leads to no field could stand for anything, so its answer is [Update.KeepsContent].
func (u *Update) Keeps(path string, mayBeAbsent bool) (oldPath string, kept bool) {
	if u == nil {
		return path, false
	}
	end, ok := u.follow(path)
	if !ok || end.updated == nil && !mayBeAbsent {
		return path, u.keepsContent
	}
	equal, compared := u.equal[path]
	if !compared {
		equal = !end.inNewItem && reflect.DeepEqual(end.old, end.updated)
		if equal && end.updated == nil {
			equal = !u.isNewlyAbsentFromAnItem(path)
		}
		u.equal[path] = equal
	}
	return end.oldPath, equal
}

// isNewlyAbsentFromAnItem is for an absent field that list items have too. A rule that
// reports spec.resources.limits may well mean those of spec.containers[1].
func (u *Update) isNewlyAbsentFromAnItem(path string) bool {
	afterLastIndex := strings.LastIndex(path, "]") + 1
	for dot := afterLastIndex; dot < len(path); dot++ {
		if path[dot] != '.' {
			continue
		}
		parent, _ := u.follow(path[:dot])
		members, _ := parent.updated.(map[string]any)
		for name, member := range members {
			items, _ := member.([]any)
			for i := 0; i < len(items) && parent.goType != nil; i++ {
				twin, ok := u.follow(fmt.Sprintf("%s.%s[%d]%s", path[:dot], name, i, path[dot:]))
				if ok && twin.updated == nil && (twin.inNewItem || twin.old != nil) {
					return true
				}
			}
		}
	}
	return false
}

package userfile_test

import (
	"strings"
	"testing"
)

const withFields = `# a comment
apiVersion: v1
kind: Pod
metadata:
  annotations: &shared
    example.com: |
      two "lines\"
      of text
    example.com/team: a

  labels:
    a: b
    <<: *shared
spec:
  containers:
  - name: a
    image: a
  # a comment
  - args: [a,
      b]
    name: b
    image: first
    image: b
  selector: *shared
`

const fieldsInJSON = `{ "apiVersion": "v1", "kind": "List", "items": [
	{"apiVersion": "v1", "kind": "Pod",
	 "a b": " \" \\",

	 "spec" : { "containers": [
		{},
		{ "name": "b",
		  "image":
		    "b" }]}}]}`

func TestAFieldIsOnItsLineOrOnItsNearestParents(t *testing.T) {
	item := "- " + strings.ReplaceAll(strings.TrimPrefix(withFields, "# a comment\n"), "\n", "\n  ") + "\n"
	padding := "- {apiVersion: v1, kind: A, a: " + strings.Repeat("a", 3<<20) + "}\n"
	inYAML := map[string]int{
		"":                                       2,
		"kind":                                   3,
		"status.phase":                           2,
		"metadata.annotations[example.com/team]": 9,
		"metadata.annotations.example.com/team":  9,
		"metadata.annotations[example.com]":      6,
		"metadata.annotations[example]":          5,
		"metadata.labels[example.com/team]":      13,
		"spec.containers[0]":                     16,
		"spec.containers[0].image":               17,
		"spec.containers[0].image.tag":           17,
		"spec.containers[0].imagePullPolicy":     16,
		"spec.containers[1].args[1]":             20,
		"spec.containers[1].image":               23,
		"spec.containers[2].image":               15,
		"spec.containers[-1]":                    15,
		"spec.containers.image":                  15,
		"spec.selector[example.com/team]":        24,
		"spec[":                                  14,
		".":                                      2,
	}
	for name, tc := range map[string]struct {
		text  string
		lines map[string]int
	}{
		"YAML":         {withFields, inYAML},
		"CRLF":         {strings.ReplaceAll(withFields, "\n", "\r\n"), inYAML},
		"a List":       {"items:\n" + item + "kind: List", inYAML},
		"a large List": {"items:\n" + item + padding + padding + "kind: List", inYAML},
		"JSON":         {fieldsInJSON, map[string]int{"kind": 2, "a b": 3, "spec.containers[0].image": 6, "spec.containers[1].image": 8}},
	} {
		d := parse(tc.text)[0]
		for field, want := range tc.lines {
			if got := d.LineOf(field, nil); got != want {
				t.Errorf("%s: %q is on line %d, want %d", name, field, got, want)
			}
		}
	}
}

func TestAListItemThatHasMovedIsFoundByItsName(t *testing.T) {
	judged := decoded(t, []byte(`{"spec":{"containers":[{"name":"injected"},{"name":"a"},{"name":"b"}]}}`))
	for field, want := range map[string]int{"spec.containers[0].image": 15, "spec.containers[1].image": 17, "spec.containers[2].image": 23} {
		if got := parse(withFields)[0].LineOf(field, judged); got != want {
			t.Errorf("%q is on line %d, want %d", field, got, want)
		}
	}
}

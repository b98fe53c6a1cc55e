package userfile_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

const head = "apiVersion: v1\nkind: A\n"

func parse(text string) []userfile.Document {
	return userfile.ParseManifest("a.yaml", strings.NewReader(text))
}

func decoded(t *testing.T, text []byte) (value any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(string(text)))
	decoder.UseNumber()
	if err := decoder.Decode(&value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

func TestYAMLMeansWhatItMeansToKubectl(t *testing.T) {
	for _, text := range []string{
		"a: [y, Y, yes, No, on, OFF, true, False, 'yes', \"on\", !!str no, !!bool yes, yES]",
		"a: [0, -1, +2, 0644, 0o17, 0x1F, 0b11, 1_000, 09, 9007199254740993, 18446744073709551615, 1:30]",
		"a: [1.0, 1.10, .5, 1e3, 1E+3, 12e4567, -0.0, 123456789012345678901234567890, !!float 1, 1., 1.2.3]",
		"a: [~, null, Null, '', !!null '', !!binary aGk=, !custom text, <<, =]\nb:",
		"a: [2024-01-02, 2024-01-02T03:04:05Z, 2024-1-2 3:4:5, !!timestamp 2024-01-02]",
		"a: {1: a, 0x10: b, 1.5: c, on: d, n: e, 'y': f, 2024-01-02: g}",
		"a: 1\nb: {c: 1, c: {d: 2}}\na: 2",
		"a: &a {b: 1, c: 2}\nd: {<<: *a, b: 3}\ne: {b: 3, <<: *a}\nf: {<<: [{b: 4}, *a]}\ng: {'<<': *a}",
		"a: &a key\n*a : [*a]",
		"a: |\n  one\n  two\nb: >-\n  one\n  two\nc: \"\\u00e9\\t<&>\\x7f\"\nd: plain # comment\n  # more\n...",
		"a: .inf", "a: !!int b", "a: {~: b}", "a: {[b]: c}", "a: {<<: b}", "a: &a [*a]", "a: &a {<<: *a}", "a: *b",
	} {
		text = head + text + "\n"
		want, wantErr := yaml.YAMLToJSON([]byte(text))
		got := parse(text)[0]
		if wantErr != nil || got.Err != nil {
			if wantErr == nil || got.Err == nil {
				t.Errorf("%s: got the error %v, and kubectl gets %v", text, got.Err, wantErr)
			}
		} else if diff := cmp.Diff(decoded(t, want), decoded(t, got.JSON)); diff != "" {
			t.Errorf("%s: (-kubectl +got):\n%s", text, diff)
		}
	}
}

func summary(documents []userfile.Document) (lines []string) {
	for _, d := range documents {
		lines = append(lines, fmt.Sprintf("%d %s %v", d.Line, d.JSON, d.Err))
	}
	return lines
}

func TestTheItemsOfAnyDocumentStandInItsPlace(t *testing.T) {
	got := summary(parse(head + "items:\n- {a: 1}\n- apiVersion: v2\n  kind: BList\n  items: [{}]\n"))
	want := []string{`4 {"a":1,"apiVersion":"v1","kind":"A"} <nil>`, `7 {"apiVersion":"v2","kind":"B"} <nil>`}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestACommentEndsWhereYAMLEndsIt(t *testing.T) {
	for _, lineEnd := range []string{"\u0085", "\u2028", "\u2029"} {
		if got := parse("# a" + lineEnd + "{apiVersion: v1, kind: A}"); got[0].Kind != "A" {
			t.Errorf("%q: got %q", lineEnd, summary(got))
		}
	}
}

func TestAListMayBeLargerThanAnObject(t *testing.T) {
	if testing.Short() {
		t.Skip("parses several MiB")
	}
	const count = 600
	filler := strings.Repeat("x", 8000)
	item := `{"a":"` + filler + `","apiVersion":"v1","kind":"Pod"}`
	for form, text := range map[string]string{
		"JSON":     "{\"apiVersion\":\"v1\",\n\"items\":[\n" + strings.Repeat(item+",\n", count-1) + item + `],"kind":"List"}`,
		"YAML":     "apiVersion: v1\nitems:\n" + strings.Repeat("- a: "+filler+"\n", count) + "kind: PodList\n",
		"indented": "kind: PodList\nitems: # all\n" + strings.Repeat("  - a: "+filler+"\n", count) + "apiVersion: v1\n",
	} {
		documents := parse(text)
		if len(documents) != count {
			t.Fatalf("%s: got %d documents, and first the error %v", form, len(documents), documents[0].Err)
		}
		for i, d := range documents {
			if string(d.JSON) != item || d.Line != i+3 {
				t.Fatalf("%s: item %d is %.40s at line %d, with the error %v", form, i, d.JSON, d.Line, d.Err)
			}
		}
	}
}

func TestWhatIsTooLargeIsRefused(t *testing.T) {
	if testing.Short() {
		t.Skip("reads hundreds of MiB")
	}
	large := strings.Repeat("x", 4<<20)
	merges := "m0: &m0 {}\n"
	for i := range 60 {
		merges += fmt.Sprintf("m%d: &m%[1]d {<<: [*m%d, *m%[2]d]}\n", i+1, i)
	}
	for _, tc := range []struct{ text, cause string }{
		{strings.Repeat(head+"metadata: {name: a}\n", 5000), `put a line "---"`},
		{head + "a: &a " + large[:200_000] + "\nb: [" + strings.Repeat("*a,", 5000) + "]", "aliases make the document"},
		{head + merges, "aliases make the document"},
		{head + "a: " + large, "larger than 4 MiB"},
		{head + "items:\n- a: " + large, "larger than 4 MiB"},
		{`{"apiVersion":"v1","kind":"A","a":"` + large + `"}`, "larger than 4 MiB"},
		{strings.Repeat(`{"items":[`, 1000) + strings.Repeat("]}", 1000), "nested"},
		{strings.Repeat("---\n", 300_000), "over 250000 documents"},
		{strings.Repeat("{}", 300_000), "over 250000 documents"},
		{`{"items":[` + strings.Repeat("{},", 300_000) + "{}]}", "over 250000 documents"},
		{`{"items":[{"items":[` + strings.Repeat("{},", 300_000) + "{}]}]}", "over 250000 documents"},
		{head + "items:\n" + strings.Repeat("- a: a text of a line\n", 300_000), "over 250000 documents"},
		{strings.Repeat("---\n"+head+"a: &a "+large[:50_000]+"\nb: ["+strings.Repeat("*a,", 60)+"]\n", 100), "aliases written out"},
	} {
		if got := parse(tc.text); len(got) != 1 || got[0].Err == nil || !strings.Contains(got[0].Err.Error(), tc.cause) {
			t.Errorf("%.60q: got %.200q, want an error with %q", tc.text, summary(got), tc.cause)
		}
	}
}

// An endless reader repeats its text.
type endless string

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestAnEndlessFileIsRefused(t *testing.T) {
	for text, cause := range map[string]string{strings.Repeat("y\n", 2048): "256 MiB", "\x00": "not UTF-8"} {
		if err := userfile.ParseManifest("a", endless(text))[0].Err; err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("got the error %v, want one with %q", err, cause)
		}
	}
}

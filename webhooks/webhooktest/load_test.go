package webhooktest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

const (
	yamlA = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a # the first\ndata:\n  text: |\n    é\n    ---\n"
	yamlB = "apiVersion: example.com/v1\nkind: Widget\nitems: [9007199254740993]\n"
	jsonA = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"text":"é\n---\n"}}`
	jsonB = `{"apiVersion":"example.com/v1","kind":"Widget","items":[9007199254740993]}`
)

func save(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "objects.yaml")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return file
}

func TestManifestsAsPeopleSaveThem(t *testing.T) {
	want := []map[string]any{
		{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "a"}, "data": map[string]any{"text": "é\n---\n"}},
		{"apiVersion": "example.com/v1", "kind": "Widget", "items": []any{int64(1<<53 + 1)}},
	}
	for form, content := range map[string]string{
		"documents":       yamlA + "---\n" + yamlB,
		"empty documents": "# title\n---\n" + yamlA + "--- # next\n\n---\n# nothing\n---\n" + yamlB + "---",
		"a JSON stream":   jsonA + "\n\t" + jsonB,
		"JSON documents":  jsonA + "\n---\n" + jsonB,
		"a List":          `{"apiVersion":"v1","kind":"List","items":[` + jsonA + "," + jsonB + "]}",
		"empty Lists":     yamlA + "---\napiVersion: v1\nkind: List\nitems:\n---\napiVersion: v1\nkind: PodList\nitems: []\n---\n" + yamlB,
		"a merge key":     yamlA + "---\n<<: {apiVersion: example.com/v0, kind: Widget}\napiVersion: example.com/v1\nitems: [9007199254740993]\n",
		"a YAML List":     "apiVersion: v1\nkind: List\nitems:\n- " + jsonA + "\n- " + jsonB,
	} {
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(content)
		if err != nil {
			t.Fatal(err)
		}
		for saved, text := range map[string]string{
			"plain": content, "CRLF": strings.ReplaceAll(content, "\n", "\r\n"), "CR": strings.ReplaceAll(content, "\n", "\r"),
			"BOM": "\uFEFF" + content, "UTF-16": utf16,
		} {
			t.Run(form+"/"+saved, func(t *testing.T) {
				var got []map[string]any
				for _, object := range webhooktest.Load(t, save(t, text)) {
					got = append(got, object.Object)
				}
				if diff := cmp.Diff(want, got); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		}
	}
}

func TestAListWithNullItemsHoldsNoObject(t *testing.T) {
	if got := webhooktest.Load(t, save(t, `{"apiVersion":"v1","kind":"List","items":null}`)); len(got) != 0 {
		t.Errorf("got %v", got)
	}
}

func TestBadManifestsNameTheCause(t *testing.T) {
	for content, cause := range map[string]string{
		"# nothing\n":                                      "holds no object",
		yamlA + yamlB:                                      `put a line "---"`,
		yamlA + "---\nkind: Pod\n":                         "objects.yaml:10: want an apiVersion",
		yamlA + "---\n- a\n":                               "objects.yaml:10: want an object",
		yamlA + "---\na:\n\tb: c\n":                        "objects.yaml:11: ",
		"kind: Pod\nname: caf\xe9\n":                       "not UTF-8",
		"apiVersion: v1\nkind: List\nitems: [{kind: Pod}]": "objects.yaml:3: want an apiVersion",
	} {
		file := save(t, content)
		wantFatal(t, cause, func(t webhooktest.TB) { webhooktest.Load(t, file) })
	}
}

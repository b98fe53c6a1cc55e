package e2e

import (
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	operatorDir  = "../../examples/operator"
	operatorMain = "cmd/main.go"
	widgetHooks  = "internal/webhook/v2/widget_webhook.go"
	gadgetHooks  = "internal/webhook/v1/gadget_webhook.go"
)

// guideBlocks returns the code in one language from the migration guide.
func guideBlocks(language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../../docs/migrating.md"))), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// guideDiff returns the first diff of the guide that has text.
func guideDiff(text string) string {
	diffs := guideBlocks("diff")
	return diffs[slices.IndexFunc(diffs, func(diff string) bool { return strings.Contains(diff, text) })]
}

func moveDiff() string   { return guideDiff(gadgetHooks) }
func secretDiff() string { return guideDiff("controllerruntime.Secret") }

// A sourceEdit replaces text that a file of the example has once.
type sourceEdit struct{ file, text, replacement string }

// undoing returns the edits that take a diff of the guide back.
func undoing(diff string) (edits []sourceEdit) {
	for line := range strings.Lines(diff) {
		switch last := len(edits) - 1; {
		case strings.HasPrefix(line, "--- "):
			edits = append(edits, sourceEdit{file: strings.TrimSpace(line[4:])})
		case line == "@@\n":
			edits = append(edits, sourceEdit{file: edits[last].file})
		case line[0] == '+':
			edits[last].text += line[1:]
		case line[0] == '-':
			edits[last].replacement += line[1:]
		}
	}
	return edits
}

func inFile(file string, edits []sourceEdit) []sourceEdit {
	return slices.DeleteFunc(slices.Clone(edits), func(e sourceEdit) bool { return e.file != file })
}

// addToSecret returns the edit that sets more fields of the example's Secret.
func addToSecret(statement string) sourceEdit {
	const next = "\toptions.Scheme, "
	return sourceEdit{operatorMain, next, statement + "\n" + next}
}

// edited returns the text of each file that edits change.
func edited(t *testing.T, edits []sourceEdit) map[string]string {
	files := map[string]string{}
	for _, e := range edits {
		if files[e.file] == "" {
			files[e.file] = string(must(os.ReadFile(filepath.Join(operatorDir, e.file))))
		}
		if n := strings.Count(files[e.file], e.text); n != 1 {
			t.Fatalf("%s has %q %d times, want once", e.file, e.text, n)
		}
		files[e.file] = strings.Replace(files[e.file], e.text, e.replacement, 1)
	}
	return files
}

// buildOperator builds the example outside the checkout, against the library as it is on disk.
func buildOperator(t *testing.T, edits ...sourceEdit) (program string) {
	// Always the same folders, so that the build cache serves.
	dir, clone := filepath.Join(filepath.Dir(kubeconfig), "operator"), filepath.Join(filepath.Dir(kubeconfig), "hookmux")
	check(t, errors.Join(os.CopyFS(dir, os.DirFS(operatorDir)), os.Symlink(must(filepath.Abs("../..")), clone)))
	defer func() { check(t, errors.Join(os.RemoveAll(dir), os.Remove(clone))) }()
	files := edited(t, edits)
	files["go.mod"] = strings.ReplaceAll(string(must(os.ReadFile(dir+"/go.mod"))), "=> ../..", "=> ../hookmux")
	for name, text := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	program = filepath.Join(t.TempDir(), "manager")
	cmd := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./cmd")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return program
}

func TestTheMoveChangesTenLinesAtMostAndNoHandler(t *testing.T) {
	edits, lines := undoing(moveDiff()), 0
	for _, e := range edits {
		lines += strings.Count(e.text+e.replacement, "\n")
	}
	if t.Logf("%d lines are added or removed", lines); lines > 10 {
		t.Error("that is too many")
	}
	before := edited(t, slices.Concat(undoing(secretDiff()), edits))
	wantEqual(t, slices.Sorted(maps.Keys(before)), []string{operatorMain, gadgetHooks, widgetHooks})
	for file, text := range before {
		if strings.Contains(text, "controllerruntime") {
			t.Errorf("%s uses hookmux before the move", file)
		}
	}
	for _, file := range []string{gadgetHooks, widgetHooks} { // the handlers come after their markers
		const marker = "// +kubebuilder:webhook:"
		_, handlers, _ := strings.Cut(before[file], marker)
		if !strings.HasSuffix(string(must(os.ReadFile(filepath.Join(operatorDir, file)))), marker+handlers) || !strings.Contains(handlers, ") Default(") {
			t.Errorf("the move changes a handler in %s", file)
		}
	}
}

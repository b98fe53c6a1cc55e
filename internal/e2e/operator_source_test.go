package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hookmux/hookmux/internal/e2e/example"
)

func inFile(file string, edits []example.Edit) []example.Edit {
	return slices.DeleteFunc(slices.Clone(edits), func(e example.Edit) bool { return e.File != file })
}

// addToMain returns the edit that runs statements once the example has set its Secret.
func addToMain(statements string) example.Edit {
	const next = "\toptions.Scheme, "
	return example.Edit{File: example.Main, Text: next, Replacement: statements + "\n" + next}
}

func buildOperator(t *testing.T, edits ...example.Edit) (program string) {
	program, err := example.Build(t.TempDir(), edits...)
	check(t, err)
	return program
}

func TestTheMoveChangesTenLinesAtMostAndNoHandler(t *testing.T) {
	lines := 0
	for _, e := range example.WithoutMove() {
		lines += strings.Count(e.Text+e.Replacement, "\n")
	}
	if t.Logf("%d lines are added or removed", lines); lines > 10 {
		t.Error("that is too many")
	}
	before := must(example.Edited(example.OnControllerRuntime()))
	wantEqual(t, slices.Sorted(maps.Keys(before)), []string{example.Main, example.GadgetHooks, example.WidgetHooks})
	for file, text := range before {
		if strings.Contains(text, "controllerruntime") {
			t.Errorf("%s uses hookmux before the move", file)
		}
	}
	for _, file := range []string{example.GadgetHooks, example.WidgetHooks} { // the handlers come after their markers
		const marker = "// +kubebuilder:webhook:"
		_, handlers, _ := strings.Cut(before[file], marker)
		if !strings.HasSuffix(string(must(os.ReadFile(filepath.Join(example.Dir, file)))), marker+handlers) || !strings.Contains(handlers, ") Default(") {
			t.Errorf("the move changes a handler in %s", file)
		}
	}
}

// Once a program executes a template, the linker keeps every exported method of every type that it reaches.
func TestTheMoveAddsUnder5MBToAnOperatorThatUsesTemplates(t *testing.T) {
	templates := []example.Edit{
		{File: example.Main, Text: "\t\"os\"\n", Replacement: "\t\"os\"\n\t\"text/template\"\n"},
		addToMain(`_ = template.Must(template.New("").Parse(os.Getenv("BANNER"))).Execute(os.Stderr, options)`),
	}
	megabytes := func(edits []example.Edit) float64 {
		return float64(must(os.Stat(buildOperator(t, edits...))).Size()) / 1e6
	}
	before, after := megabytes(slices.Concat(example.OnControllerRuntime(), templates)), megabytes(templates)
	if t.Logf("%.1f MB on controller-runtime, and %.1f MB on hookmux", before, after); after-before >= 5 {
		t.Error("that is too much more")
	}
}

// Package example builds examples/operator with edits, such as the diffs of
// docs/migrating.md taken back. Its users run two folders below the repository's root.
package example

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/pkg/errors"
)

// Dir is the example's folder, and the others are files in it.
const (
	Dir         = "../../examples/operator"
	Main        = "cmd/main.go"
	WidgetHooks = "internal/webhook/v2/widget_webhook.go"
	GadgetHooks = "internal/webhook/v1/gadget_webhook.go"
)

// GuideBlock returns the guide's first block of code in a language that has text. It panics if there is none.
func GuideBlock(language, text string) string {
	guide, err := os.ReadFile("../../docs/migrating.md")
	if err != nil {
		panic(err)
	}
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(guide), -1) {
		if strings.Contains(match[1], text) {
			return match[1]
		}
	}
	panic("docs/migrating.md has no " + language + " block with " + text)
}

// An Edit replaces text that a file of the example has once.
type Edit struct{ File, Text, Replacement string }

// WithoutMove returns the edits that put the server and the handlers back on controller-runtime.
func WithoutMove() []Edit { return undoing(GuideBlock("diff", GadgetHooks)) }

// WithoutSecret returns the edits that have the certificate come from files.
func WithoutSecret() []Edit { return undoing(GuideBlock("diff", "POD_NAMESPACE")) }

// OnControllerRuntime returns the edits that take all of hookmux out.
func OnControllerRuntime() []Edit { return slices.Concat(WithoutSecret(), WithoutMove()) }

func undoing(diff string) (edits []Edit) {
	for line := range strings.Lines(diff) {
		switch last := len(edits) - 1; {
		case strings.HasPrefix(line, "--- "):
			edits = append(edits, Edit{File: strings.TrimSpace(line[4:])})
		case line == "@@\n":
			edits = append(edits, Edit{File: edits[last].File})
		case line[0] == '+':
			edits[last].Text += line[1:]
		case line[0] == '-':
			edits[last].Replacement += line[1:]
		}
	}
	return edits
}

// Edited returns the text of each file that edits change.
func Edited(edits []Edit) (map[string]string, error) {
	files := map[string]string{}
	for _, e := range edits {
		if files[e.File] == "" {
			text, err := os.ReadFile(filepath.Join(Dir, e.File))
			if err != nil {
				return nil, err
			}
			files[e.File] = string(text)
		}
		if n := strings.Count(files[e.File], e.Text); n != 1 {
			return nil, errors.Errorf("%s has %q %d times, want once", e.File, e.Text, n)
		}
		files[e.File] = strings.Replace(files[e.File], e.Text, e.Replacement, 1)
	}
	return files, nil
}

// Build writes the program, without symbols, into the folder scratch. The example's own files stay as they are.
func Build(scratch string, edits ...Edit) (program string, err error) {
	files, err := Edited(edits)
	if err != nil {
		return "", err
	}
	replaced := map[string]string{}
	for name, text := range files {
		replaced[name] = filepath.Join(scratch, strings.ReplaceAll(name, "/", "-"))
		if err := os.WriteFile(replaced[name], []byte(text), 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(scratch, "overlay.json")
	text, _ := json.Marshal(map[string]any{"Replace": replaced}) // plain data
	if err := os.WriteFile(overlay, text, 0o600); err != nil {
		return "", err
	}
	program = filepath.Join(scratch, "manager")
	out, err := exec.Command("go", "build", "-C", Dir, "-overlay", overlay, "-ldflags=-s -w", "-o", program, "./cmd").CombinedOutput()
	return program, errors.Wrapf(err, "build the example: %s", out)
}

package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestTheDocsShowWhatCheckPrints(t *testing.T) {
	if testing.Short() {
		t.Skip("runs the compiler")
	}
	const command = "go run ./examples/policy check examples/policy/testdata"
	t.Chdir("../..")
	page, err := os.ReadFile("docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	out, err := exec.Command("go", strings.Fields(command)[1:]...).Output()
	if err == nil || !strings.Contains(string(page), "$ "+command+"\n"+string(out)+"```") {
		t.Errorf("got the error %v, and\n%s", err, out)
	}
}

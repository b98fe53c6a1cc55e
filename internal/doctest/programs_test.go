package doctest

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// A block is fenced text. Its submatches are the file to save it as, if any, its language and its content.
var block = regexp.MustCompile("(?s)(?:Save\\s+this\\s+as\\s+`([\\w.]+)`:\n\n)?```(\\w*)\n(.*?)```")

// A project is a reader's module, whose program is called guard.
type project struct {
	*testing.T
	dir string
}

// newProject gives the module this one's requirements, so that nothing has to be downloaded.
func newProject(t *testing.T) project {
	skipIfShort(t)
	p, module := project{t, t.TempDir()}, path.Dir(library)
	clone, err := filepath.Abs(root)
	if err != nil {
		t.Fatal(err)
	}
	requirements := strings.Replace(read(t, root+"/go.mod"), module, "example.com/guard", 1)
	p.save("go.mod", fmt.Sprintf("%s\nrequire %s v0.0.0\nreplace %[2]s => %q\n", requirements, module, clone))
	p.save("go.sum", read(t, root+"/go.sum"))
	return p
}

func (p project) save(name, text string) {
	if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600); err != nil {
		p.Fatal(err)
	}
}

func (p project) run(command string) (string, error) {
	words := strings.Fields(command)
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir, cmd.Env = p.dir, append(os.Environ(), "GOWORK=off", "GOPROXY=off")
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (p project) mustRun(command, want string) {
	p.Helper()
	if out, err := p.run(command); err != nil || !strings.Contains(out, want) {
		p.Fatalf("%s: want success and %q, got the error %v and\n%s", command, want, err, out)
	}
}

// Every file of the page is saved, and the transcripts of the steps that need no cluster are replayed.
func TestTheTutorialWorks(t *testing.T) {
	p, page := newProject(t), read(t, root+"/docs/tutorial.md")
	offline, _, _ := strings.Cut(page, "\n## 5. ")
	replayed := 0
	for _, b := range block.FindAllStringSubmatch(offline, -1) {
		if b[1] != "" {
			p.save(b[1], b[3])
		} else if b[2] == "console" {
			for _, step := range strings.Split("\n"+b[3], "\n$ ")[1:] {
				command, want, _ := strings.Cut(step, "\n")
				if got, err := p.run(command); strings.TrimSpace(got) != strings.TrimSpace(want) {
					t.Errorf("%s: got the error %v and\n%s\nwant\n%s", command, err, got, want)
				}
				replayed++
			}
		}
	}
	if replayed < 2 {
		t.Errorf("replayed %d commands", replayed)
	}
	p.mustRun("go test -v", "--- PASS: Test")
	p.mustRun("./guard install --image guard:1", "kind: Deployment")
}

func TestTheFirstHandlerPassesItsTest(t *testing.T) {
	p := newProject(t)
	for _, b := range block.FindAllStringSubmatch(read(t, root+"/docs/handlers.md"), -1) {
		if b[1] != "" {
			p.save(b[1], b[3])
		}
	}
	p.mustRun("go test -v", "--- PASS: TestTheRootCAStays")
}

// Unlike the compiler, install refuses rules that would block the webhook's own restart.
func TestTheREADMEsProgramCanBeInstalled(t *testing.T) {
	p := newProject(t)
	for _, b := range block.FindAllStringSubmatch(read(t, root+"/README.md"), -1) {
		if strings.HasPrefix(b[3], "package main") {
			p.save("main.go", b[3])
		}
	}
	p.mustRun("go run . install --image guard:1", "kind: Deployment")
}

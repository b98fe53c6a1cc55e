// Package release tests the script ./run, and the README's ways to depend on the library.
// Every tag is made in a temporary repository.
package release

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	library    = "github.com/hookmux/hookmux"
	adapterDir = "webhooks/controllerruntime"
	adapter    = library + "/" + adapterDir
	script     = "internal/release/run"
)

// A folder is a place to run commands in.
type folder struct {
	t   *testing.T
	dir string
	env []string
}

// checkout returns the real repository, which is only to be read.
func checkout(t *testing.T) folder { return folder{t, "../..", os.Environ()} }

// newFolder returns an empty folder, where git has none of the user's settings and reaches no host.
func newFolder(t *testing.T) folder {
	// In a hook, GIT_DIR and its kin would lead git to the real repository.
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool { return strings.HasPrefix(setting, "GIT_") })
	f := folder{t, t.TempDir(), env}.with(
		"GIT_CONFIG_GLOBAL="+filepath.Join(t.TempDir(), "gitconfig"),
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_ALLOW_PROTOCOL=file",
		"GOWORK=off",
	)
	f.must("git config --global user.name test && git config --global user.email test@example.com")
	return f
}

func (f folder) with(settings ...string) folder {
	f.env = slices.Concat(f.env, settings)
	return f
}

// run runs shell commands, which find args in $1 and so on.
func (f folder) run(commands string, args ...string) (string, error) {
	cmd := exec.Command("bash", append([]string{"-ec", commands, "bash"}, args...)...)
	cmd.Dir, cmd.Env = f.dir, f.env
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (f folder) must(commands string, args ...string) string {
	f.t.Helper()
	out, err := f.run(commands, args...)
	if err != nil {
		f.t.Fatalf("%s: %v\n%s", commands, err, out)
	}
	return out
}

func (f folder) want(commands, want string) {
	f.t.Helper()
	if got := f.must(commands); got != want {
		f.t.Errorf("%s: got\n%s\nwant\n%s", commands, got, want)
	}
}

func (f folder) read(name string) string {
	f.t.Helper()
	text, err := os.ReadFile(filepath.Join(f.dir, name))
	if err != nil {
		f.t.Fatal(err)
	}
	return string(text)
}

func (f folder) write(name, text string) {
	f.t.Helper()
	name = filepath.Join(f.dir, name)
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		f.t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		f.t.Fatal(err)
	}
}

// newRepository commits changelog, and the files of the checkout that it takes, as they are on disk.
func newRepository(t *testing.T, changelog string, takes func(name string) bool) folder {
	from, to := checkout(t), newFolder(t)
	err := fs.WalkDir(os.DirFS(from.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case name == ".git" && entry.IsDir():
			return fs.SkipDir
		case name != ".git" && entry.Type().IsRegular() && takes(name): // in a worktree, .git is a file
			to.write(name, from.read(name))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	to.write("CHANGELOG.md", changelog)
	to.must("chmod +x " + script)
	to.must("git init --quiet --initial-branch main && git add --all && git commit --quiet --message Start")
	return to
}

func everything(string) bool { return true }

package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

var fenced = regexp.MustCompile("(?s)```\\w+\n(.*?)```")

// blocks returns the code under a heading of the manual, with d's name in place of "guard".
func (d *deployment) blocks(page, heading string) (blocks []string) {
	d.t.Helper()
	text := string(must(os.ReadFile("../../docs/" + page)))
	_, section, found := strings.Cut(text, "# "+heading+"\n")
	if !found {
		d.t.Fatalf("%s has no heading %q", page, heading)
	}
	section, _, _ = strings.Cut(section, "\n##")
	for _, match := range fenced.FindAllStringSubmatch(section, -1) {
		blocks = append(blocks, strings.ReplaceAll(match[1], "guard", d.options.Name))
	}
	return blocks
}

// shell runs commands in a folder that has files, and the install that was printed last as install.yaml.
func (d *deployment) shell(commands string, files map[string]string) {
	d.t.Helper()
	dir := d.t.TempDir()
	check(d.t, os.WriteFile(filepath.Join(dir, "install.yaml"), []byte(d.printed), 0o600))
	for name, text := range files {
		check(d.t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	limited, cancel := context.WithTimeout(ctx, 3*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(limited, "bash", "-euo", "pipefail", "-c", commands)
	cmd.Dir = dir
	cmd.WaitDelay = time.Second
	cmd.Env = append(os.Environ(), "KUBECONFIG="+kubeconfig, "KUBECACHEDIR="+kubeconfig+".cache",
		"PATH="+os.Getenv("KUBEBUILDER_ASSETS")+string(os.PathListSeparator)+os.Getenv("PATH"))
	if out, err := cmd.CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v:\n%s", commands, err, out)
	}
}

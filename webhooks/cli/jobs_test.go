package cli_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// scriptsOfTheDocs returns the scripts of the jobs for GitHub and for GitLab, by the report that each uploads.
func scriptsOfTheDocs(t *testing.T) map[string]string {
	page, err := os.ReadFile("../../docs/cli.md")
	if err != nil {
		t.Fatal(err)
	}
	var github struct {
		Jobs map[string]struct {
			Steps []struct {
				Run  string
				With map[string]any
			}
		}
	}
	var gitlab map[string]struct {
		Script    []string
		Artifacts struct{ Reports struct{ JUnit string } }
	}
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllSubmatch(page, 2)
	if err := errors.Join(yaml.Unmarshal(blocks[0][1], &github), yaml.Unmarshal(blocks[1][1], &gitlab)); err != nil {
		t.Fatal(err)
	}
	steps, job := github.Jobs["policy"].Steps, gitlab["policy"]
	return map[string]string{
		steps[3].With["sarif_file"].(string): steps[2].Run,
		job.Artifacts.Reports.JUnit:          strings.Join(job.Script, "\n"),
	}
}

func TestTheJobsOfTheDocsFailOnlyForWhatAPullRequestChanges(t *testing.T) {
	if testing.Short() {
		t.Skip("builds a program")
	}
	scripts, bin := scriptsOfTheDocs(t), t.TempDir()
	if out, err := exec.Command("go", "build", "-o", filepath.Join(bin, "guard"), "../../examples/policy").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	violating, err := os.ReadFile("../../examples/policy/testdata/shop.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("TMPDIR", t.TempDir())
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	const pullRequest = `
go() { :; } # guard is built already
commit() { git add -A; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a; }
git init -q
git remote add origin .
commit
CI_MERGE_REQUEST_DIFF_BASE_SHA=$(git rev-parse HEAD)
cp "$1" manifests/shop.yaml
commit
`
	for report, script := range scripts {
		for image, status := range map[string]int{"nginx:1.27": 0, "nginx:1.28": 1} {
			changed := strings.Replace(string(violating), "nginx:1.27", image, 1)
			inFolderWith(t, map[string]string{"manifests/shop.yaml": string(violating), "changed.txt": changed})
			job := exec.Command("bash", "-ec", pullRequest+script, "job", "changed.txt")
			out, _ := job.CombinedOutput()
			written, err := os.ReadFile(report)
			if job.ProcessState.ExitCode() != status || err != nil || strings.Contains(string(written), "pin it") != (status == 1) {
				t.Errorf("%s with %s: got %v, %s and the report %s (error: %v)", report, image, job.ProcessState, out, written, err)
			}
		}
	}
}

package release

import (
	"path"
	"regexp"
	"strings"
	"testing"
)

const (
	unreleased = "# Changelog\n\n## Unreleased\n"
	notes      = "\n### What is new\n\n- A feature.\n"
	earlier    = "\n## v1.9.0 (2020-01-01)\n\n- A fix.\n"
)

func newSmallRepository(t *testing.T, changelog string) folder {
	return newRepository(t, changelog, func(name string) bool { return name == script || path.Base(name) == "go.mod" })
}

func TestAReleaseIsOneCommitWithTwoTags(t *testing.T) {
	repo := newSmallRepository(t, unreleased+notes+earlier)
	repo.must("cd internal && release/run v1.10.0")

	repo.want("git status --porcelain", "")
	repo.want("git log --format=%s", "Release v1.10.0\nStart")
	repo.want("git tag --points-at HEAD", "v1.10.0\n"+adapterDir+"/v1.10.0")
	repo.want(`git grep -h -o '`+library+`[a-z/]* v[^ ]*' -- '*go.mod' | sort -u`, library+" v1.10.0\n"+adapter+" v1.10.0")
	got := regexp.MustCompile(`v1.10.0 \(\d{4}-\d\d-\d\d\)`).ReplaceAllString(repo.read("CHANGELOG.md"), "v1.10.0 (DATE)")
	if want := unreleased + "\n## v1.10.0 (DATE)\n" + notes + earlier; got != want {
		t.Errorf("got the changelog\n%s\nwant\n%s", got, want)
	}
}

func TestARefusalSaysWhyAndChangesNothing(t *testing.T) {
	if testing.Short() {
		t.Skip("makes a repository for each case")
	}
	const good = unreleased + notes + earlier
	for name, tc := range map[string]struct{ changelog, before, args, want string }{
		"no version":             {good, "", "", "give one version"},
		"no v":                   {good, "", "1.10.0", "is not a version"},
		"two numbers":            {good, "", "v1.10", "is not a version"},
		"a leading zero":         {good, "", "v1.010.0", "is not a version"},
		"a suffix":               {good, "", "v1.10.0+x", "is not a version"},
		"another module path":    {good, "", "v2.0.0", "is not a version"},
		"zero":                   {unreleased + notes, "", "v0.0.0", "is not a version"},
		"an edited file":         {good, "echo >>go.mod", "v1.10.0", "not clean"},
		"an untracked file":      {good, "git config status.showUntrackedFiles no && touch new.go", "v1.10.0", "not clean"},
		"no branch":              {good, "git switch --detach", "v1.10.0", "no branch"},
		"the library's tag":      {good, "git tag v1.10.0", "v1.10.0", "the tag v1.10.0 exists"},
		"the adapter's tag":      {good, "git tag " + adapterDir + "/v1.10.0", "v1.10.0", adapterDir + "/v1.10.0 exists"},
		"a release with no tag":  {good, "", "v1.9.0", "has the release v1.9.0"},
		"an earlier version":     {good, "", "v1.8.5", "has the release v1.9.0"},
		"no section":             {"# Changelog\n" + earlier, "", "v1.10.0", `needs one heading "## Unreleased"`},
		"an empty section":       {unreleased + earlier, "", "v1.10.0", "is empty"},
		"only headings":          {unreleased + "\n### What is new\n \n" + earlier, "", "v1.10.0", "is empty"},
		"a tag that git refuses": {good, "git tag " + adapterDir, "v1.10.0", "a step failed"},
	} {
		t.Run(name, func(t *testing.T) {
			const state = "git show-ref --head && git status --porcelain --untracked-files && git diff HEAD"
			repo := newSmallRepository(t, tc.changelog)
			repo.must(tc.before)
			before := repo.must(state)
			if out, err := repo.run(script + " " + tc.args); err == nil || !strings.Contains(out, tc.want) {
				t.Errorf("got the error %v and %q, want a refusal with %q", err, out, tc.want)
			}
			repo.want(state, before)
		})
	}
}

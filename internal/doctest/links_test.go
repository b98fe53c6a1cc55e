package doctest

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var (
	fenced     = regexp.MustCompile("(?s)```.*?```")
	inlineCode = regexp.MustCompile("`[^`]*`")
	// A link is inline, or the definition of a reference. One of its submatches is the target.
	link      = regexp.MustCompile(`(?m)\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	heading   = regexp.MustCompile(`(?m)^#+ +(.*?) *$`)
	notInSlug = regexp.MustCompile(`[^\pL\pN_ -]`)
	// A mention names a page from the root, as comments and messages do.
	mention = regexp.MustCompile(`\bdocs/[\w-]+\.md(#[\w-]+)?`)
)

// links returns the targets of a page's relative links.
func links(page string) (targets []string) {
	prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(page, ""), "code")
	for _, match := range link.FindAllStringSubmatch(prose, -1) {
		if target := match[1] + match[2]; !strings.Contains(target, "://") {
			targets = append(targets, target)
		}
	}
	return targets
}

// anchors returns the anchors that GitHub gives to a page's headings.
func anchors(page string) (slugs []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		slug := strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[slug]++; seen[slug] > 1 {
			slug = fmt.Sprint(slug, "-", seen[slug]-1)
		}
		slugs = append(slugs, slug)
	}
	return slugs
}

// leadsSomewhere reports whether dir has the target's file, and that file the target's anchor.
func leadsSomewhere(t *testing.T, dir, target string) bool {
	file, anchor, hasAnchor := strings.Cut(target, "#")
	file = filepath.Join(dir, file)
	if _, err := os.Stat(file); err != nil {
		return false
	}
	return !hasAnchor || slices.Contains(anchors(read(t, file)), anchor)
}

func TestLinksAndAnchorsAreFound(t *testing.T) {
	const page = "# The `check` command, in CI\n## Limits\n## Limits\n```sh\n# a comment [a](fenced.md)\n```\n" +
		"[`b`](b.md#x) `For[T](code)` [two\nlines](#limits-1 \"title\") [c](https://example.com)\n\n[d]: ../d.md\n"
	if diff := cmp.Diff([]string{"b.md#x", "#limits-1", "../d.md"}, links(page)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"the-check-command-in-ci", "limits", "limits-1"}, anchors(page)); diff != "" {
		t.Error(diff)
	}
}

func TestLinksLeadSomewhere(t *testing.T) {
	for name, text := range pages(t) {
		for _, target := range links(text) {
			if strings.HasPrefix(target, "#") {
				target = filepath.Base(name) + target
			}
			if !leadsSomewhere(t, filepath.Dir(name), target) {
				t.Errorf("%s: the link to %s leads nowhere", name, target)
			}
		}
	}
}

func TestThePagesThatTheCodeMentionsExist(t *testing.T) {
	err := filepath.WalkDir(root, func(name string, _ fs.DirEntry, err error) error {
		if ext := filepath.Ext(name); err != nil || ext != ".go" && ext != ".yaml" {
			return err
		}
		for _, target := range mention.FindAllString(read(t, name), -1) {
			if !leadsSomewhere(t, root, target) {
				t.Errorf("%s: there is no %s", name, target)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

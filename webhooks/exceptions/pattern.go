package exceptions

import (
	"slices"
	"strings"
)

// A pattern is the texts around its stars. Unlike in path.Match, a star also covers slashes,
// and no other character is special.
type pattern []string

func patternOf(text string) pattern { return strings.Split(text, "*") }

func (p pattern) matches(text string) bool {
	if len(p) == 1 {
		return text == p[0]
	}
	rest, ok := strings.CutPrefix(text, p[0])
	for i := 1; ok && i < len(p)-1; i++ {
		_, rest, ok = strings.Cut(rest, p[i])
	}
	return ok && strings.HasSuffix(rest, p[len(p)-1])
}

func anyMatches(patterns []pattern, text string) bool {
	return slices.ContainsFunc(patterns, func(p pattern) bool { return p.matches(text) })
}

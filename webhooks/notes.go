package webhooks

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hookmux/hookmux/internal/errs"
	"github.com/hookmux/hookmux/internal/wire"
)

// notes gathers what a chain says beside its verdict. Requests point to it, so
// it holds nothing of the body. A nil *notes, as in a Request that a test built
// itself, discards everything.
type notes struct {
	wh   *WebHook
	path string

	mu          sync.Mutex
	warnings    []string
	annotations map[string]string
	waived      []string
	compared    map[comparison]bool
}

// The API server passes on 4,096 characters of warnings in all, and no duplicates.
const maxWarnings = 256

func (n *notes) warn(text string) {
	if text = wire.OneLine(errs.Clip(text, errs.MaxText)); n == nil || text == "" {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.warnings) < maxWarnings && !slices.Contains(n.warnings, text) {
		n.warnings = append(n.warnings, text)
	}
}

func (n *notes) audit(key, value string) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.annotations == nil {
		n.annotations = map[string]string{}
	}
	n.annotations[auditKey(key)] = value
}

// auditKey makes key one that the API server will not drop.
func auditKey(key string) string {
	const punctuation, maxLength = "-_.", 63
	key = strings.TrimLeft(strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune(punctuation, r) {
			return r
		}
		return '-'
	}, key), punctuation)
	if key = strings.TrimRight(key[:min(len(key), maxLength)], punctuation); key == "" {
		return "unnamed"
	}
	return key
}

func (n *notes) waive(rule, denial string) {
	if n == nil {
		return
	}
	n.warn(rule + ": " + denial)
	n.audit("warn-only."+rule, denial)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waived = append(n.waived, rule)
}

// remembered calls compare only the first time that it is asked for c.
func (n *notes) remembered(c comparison, compare func() bool) bool {
	if n == nil {
		return compare()
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.compared == nil {
		n.compared = map[comparison]bool{}
	}
	if _, ok := n.compared[c]; !ok {
		n.compared[c] = compare()
	}
	return n.compared[c]
}

// snapshot is safe from a goroutine that a handler left running.
func (n *notes) snapshot() (warnings []string, annotations map[string]string, waived []string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.warnings), maps.Clone(n.annotations), slices.Clone(n.waived)
}

package scope

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Notes gathers what a chain says beside its verdict. Requests point to it, so
// it holds nothing of the body. A nil *Notes, as in a Request that a test built
// itself, discards everything. It is safe for concurrent use.
type Notes struct {
	Logs Logs
	// TrialsEnd is when the time for warn-only rules is up, if ever.
	TrialsEnd time.Time

	mu    sync.Mutex
	taken Taken

	askedMu sync.Mutex
	asked   map[any]bool
}

// Logs makes loggers that identify a request.
type Logs interface {
	LogFor(*admissionv1.AdmissionRequest) *logrus.Entry
}

// Taken is what has been noted.
type Taken struct {
	Warnings    []Warning
	Annotations map[string]string
	// Waived and Ratcheted name the rules whose denials became warnings.
	Waived, Ratcheted []string
}

// A Warning is Sent to the requester. Its Message is that without the names of
// the object and the rule.
type Warning struct{ Rule, Message, Sent string }

// Edit changes what has been noted.
func (n *Notes) Edit(change func(*Taken)) {
	if n != nil {
		n.mu.Lock()
		defer n.mu.Unlock()
		change(&n.taken)
	}
}

// Snapshot returns a copy, since a handler may have left a goroutine running.
func (n *Notes) Snapshot() (copied Taken) {
	n.Edit(func(t *Taken) {
		copied = Taken{slices.Clone(t.Warnings), maps.Clone(t.Annotations), slices.Clone(t.Waived), slices.Clone(t.Ratcheted)}
	})
	return copied
}

// The API server passes on 4,096 characters of warnings in all, and no duplicates.
const maxWarnings = 256

// Warn adds a warning that is sent with lead in front, in a form that the API
// server will not drop.
func (n *Notes) Warn(rule, lead, message string) {
	message = diag.Clip(message, diag.MaxText-min(len(lead), diag.MaxText/2))
	w := Warning{rule, wire.OneLine(message), wire.OneLine(lead + message)}
	n.Edit(func(t *Taken) {
		if w.Sent != "" && len(t.Warnings) < maxWarnings && !slices.ContainsFunc(t.Warnings, func(had Warning) bool { return had.Sent == w.Sent }) {
			t.Warnings = append(t.Warnings, w)
		}
	})
}

// Audit adds an audit annotation, under a key that the API server will not drop.
func (n *Notes) Audit(key, value string) {
	n.Edit(func(t *Taken) {
		if t.Annotations == nil {
			t.Annotations = map[string]string{}
		}
		t.Annotations[auditKey(key)] = value
	})
}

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

// Remember calls answer only the first time that a chain asks the question.
func (n *Notes) Remember(question any, answer func() bool) bool {
	if n == nil {
		return answer()
	}
	n.askedMu.Lock()
	defer n.askedMu.Unlock()
	if n.asked == nil {
		n.asked = map[any]bool{}
	}
	if _, ok := n.asked[question]; !ok {
		n.asked[question] = answer()
	}
	return n.asked[question]
}

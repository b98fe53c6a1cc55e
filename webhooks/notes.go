package webhooks

import (
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/perreview"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// notes gathers what a chain says beside its verdict. Requests point to it, so it
// holds nothing of the body. A nil *notes, as in a Request that a test built
// itself, discards everything. It is safe for concurrent use.
type notes struct {
	logs logSource
	// trialsEnd is when the time for warn-only and excepted rules is up, if ever. Mutators that
	// are rehearsed have until rehearsalsEnd, so that they outlast such a rule among them.
	trialsEnd, rehearsalsEnd time.Time
	// store has what the review's handlers share.
	store perreview.Store
	// exceptions are those that were stored when the chain began, or nil.
	exceptions mounts.ExceptionSet

	mu    sync.Mutex
	taken takenNotes

	comparedMu sync.Mutex
	compared   map[comparison]bool
}

// A logSource makes loggers that identify a request.
type logSource interface {
	LogFor(*admissionv1.AdmissionRequest) *logrus.Entry
}

type takenNotes struct {
	warnings    []Warning
	annotations map[string]string
	// waived and ratcheted name the rules whose denials became warnings.
	waived, ratcheted []string
	excepted          []Exception
	overruled         []error
}

// silenced returns notes for a second run within the review, of which nobody is to hear.
func (n *notes) silenced() *notes {
	if n == nil {
		return &notes{logs: unheard{}}
	}
	return &notes{logs: unheard{}, trialsEnd: n.trialsEnd, rehearsalsEnd: n.rehearsalsEnd, exceptions: n.exceptions}
}

type unheard struct{}

func (unheard) LogFor(*admissionv1.AdmissionRequest) *logrus.Entry {
	logger := &logrus.Logger{Out: io.Discard, Level: logrus.PanicLevel, Formatter: &logrus.TextFormatter{}}
	return logrus.NewEntry(logger)
}

func (n *notes) edit(change func(*takenNotes)) {
	if n == nil {
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	change(&n.taken)
}

// snapshot returns a copy, since a handler may have left a goroutine running.
func (n *notes) snapshot() (copied takenNotes) {
	n.edit(func(t *takenNotes) {
		copied = takenNotes{
			warnings:    slices.Clone(t.warnings),
			annotations: maps.Clone(t.annotations),
			waived:      slices.Clone(t.waived),
			ratcheted:   slices.Clone(t.ratcheted),
			excepted:    slices.Clone(t.excepted),
			overruled:   slices.Clone(t.overruled),
		}
	})
	return copied
}

// The API server passes on 4,096 characters of warnings in all, and no duplicates.
const maxWarnings = 256

// warn adds a warning that is sent with lead in front, in a form that the API
// server will not drop.
func (n *notes) warn(rule, lead, message string) { n.add(lead, Warning{Rule: rule, Message: message}) }

// add is warn for a warning that has no Text yet.
func (n *notes) add(lead string, warning Warning) {
	room := diag.MaxText - min(len(lead), diag.MaxText/2)
	message := diag.Clip(warning.Message, room)
	warning.Message = wire.OneLine(message)
	warning.Text = wire.OneLine(lead + message)
	if warning.Text == "" {
		return
	}
	n.edit(func(t *takenNotes) {
		repeated := slices.ContainsFunc(t.warnings, func(had Warning) bool { return had.Text == warning.Text })
		if !repeated && len(t.warnings) < maxWarnings {
			t.warnings = append(t.warnings, warning)
		}
	})
}

// audit adds an audit annotation, under a key that the API server will not drop.
func (n *notes) audit(key, value string) {
	n.edit(func(t *takenNotes) {
		if t.annotations == nil {
			t.annotations = map[string]string{}
		}
		t.annotations[auditKey(key)] = value
	})
}

func auditKey(key string) string {
	const punctuation, maxLength = "-_.", 63
	key = strings.Map(func(r rune) rune {
		alphanumeric := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
		if alphanumeric || strings.ContainsRune(punctuation, r) {
			return r
		}
		return '-'
	}, key)
	key = strings.TrimLeft(key, punctuation)
	key = key[:min(len(key), maxLength)]
	key = strings.TrimRight(key, punctuation)
	if key == "" {
		return "unnamed"
	}
	return key
}

// remember calls compare only the first time that a chain asks for c.
func (n *notes) remember(c comparison, compare func() bool) bool {
	if n == nil {
		return compare()
	}
	n.comparedMu.Lock()
	defer n.comparedMu.Unlock()
	if n.compared == nil {
		n.compared = map[comparison]bool{}
	}
	if _, ok := n.compared[c]; !ok {
		n.compared[c] = compare()
	}
	return n.compared[c]
}

package lookup

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/perreview"
)

// A requester chooses the names that a rule looks up, and must not be able to use up
// the review's time with them. So asking the API server has these limits in each review.
const (
	maxAsks    = 5
	maxAskTime = time.Second
)

// misses are the objects that one review has asked the API server for.
type misses struct {
	mu      sync.Mutex
	answers map[miss]*answer
	// timeLeft is for all further asking. It is set with answers.
	timeLeft time.Duration
}

type miss struct {
	table *table
	key
}

type answer struct {
	// value is set once given is closed.
	value any
	given chan struct{}
}

type missesKey struct{}

// afterMiss asks the API server for an object that may be newer than the table. That is
// a courtesy: past the limits, or if the call fails, the table's answer of nil stands.
func (w *watched) afterMiss(ctx context.Context, k key) any {
	if !k.isPossible() {
		return nil
	}
	m := perreview.Value[misses](ctx, missesKey{})
	a, limit := m.claim(ctx, miss{&w.table, k})
	switch {
	case a == nil:
		return nil
	case limit > 0:
		defer close(a.given)
		defer m.spend(time.Now())
		a.value = w.ask(context.WithoutCancel(ctx), k, limit) // the answer is for the other callers too
	default:
		<-a.given
	}
	return a.value
}

// claim returns the answer to missed, or nil past the limits. Its first caller has to give that
// answer, within limit. For the others, limit is zero.
func (m *misses) claim(ctx context.Context, missed miss) (a *answer, limit time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.answers == nil {
		m.answers = map[miss]*answer{}
		m.timeLeft = askTime(ctx)
	}
	a = m.answers[missed]
	if a != nil || len(m.answers) == maxAsks || m.timeLeft <= 0 {
		return a, 0
	}
	a = &answer{given: make(chan struct{})}
	m.answers[missed] = a
	return a, m.timeLeft
}

// askTime leaves most of a short review's time to its handlers.
func askTime(ctx context.Context) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(maxAskTime, time.Until(deadline)/4)
	}
	return maxAskTime
}

func (m *misses) spend(since time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timeLeft -= time.Since(since)
}

func (w *watched) ask(ctx context.Context, k key, limit time.Duration) any {
	value, err := w.source.get(ctx, k, limit)
	if err == nil {
		return value
	}
	if skipped, ok := w.failedAsks.Allow(); ok {
		entry := diag.WithSkipped(w.logger(), skipped).WithField("cause", err.Error())
		entry.Warn("a look-up cannot ask for an object that its cache lacks, and takes it as absent")
	}
	return nil
}

// isPossible reports whether any object could have k, which a requester may have chosen.
func (k key) isPossible() bool {
	const maxName = 1024
	goodName := k.name != "" && len(k.name) <= maxName && rest.IsValidPathSegmentName(k.name) == nil
	return goodName && (k.namespace == "" || validation.IsDNS1123Label(k.namespace) == nil)
}

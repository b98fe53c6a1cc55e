// Package loop repeats a piece of reconciling whenever it may have work to do.
package loop

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
)

const (
	// resync covers a watch that has gone silent.
	resync = time.Minute
	// PassTimeout is how long one pass may take.
	PassTimeout = 15 * time.Second
	// MinRetry is the wait after a pass has failed. It doubles with each further failure.
	MinRetry = 200 * time.Millisecond
	// MaxRetry is where the doubling ends.
	MaxRetry = 5 * time.Second

	// So many repairs in a row are a fight with another writer.
	fightAfter   = 8
	fightTimeout = 3 * time.Second
)

// A Loop runs a pass whenever one of its objects changes, or the pass is due.
type Loop struct {
	Pass    func(context.Context) (Result, error)
	Watches []Watcher
	// Bell, if set, starts a pass as a Watcher does.
	Bell Bell
	// Changed, if set, returns a channel for a change on this side, which never
	// has to wait.
	Changed func() <-chan struct{}
	// MaxHold limits the wait in a fight with another writer, which Logger is told of.
	MaxHold time.Duration
	Logger  logrus.FieldLogger
	Report  func(error)
}

// A Result is what a pass came to.
type Result struct {
	Wrote bool
	Due   time.Time // zero: not before the resync
}

// A Watcher calls wake when something may have changed, until ctx ends.
type Watcher func(ctx context.Context, wake func(), report func(error))

// Run returns an error only if a pass has returned a fatal one.
func (l Loop) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	woken := cmp.Or(l.Bell, NewBell())
	for _, watch := range l.Watches {
		watchers.Go(func() { watch(ctx, woken.Ring, l.Report) })
	}

	var fight fight
	for retry := time.Duration(0); ctx.Err() == nil; {
		var changed <-chan struct{}
		if l.Changed != nil {
			changed = l.Changed()
		}
		passCtx, cancelPass := context.WithTimeout(ctx, PassTimeout)
		result, err := l.Pass(passCtx)
		cancelPass()
		if _, ok := errors.AsType[fatal](err); ok {
			return err
		}

		wait := resync
		if err == nil {
			retry = 0
		} else if ctx.Err() == nil {
			l.Report(err)
			retry = min(max(2*retry, MinRetry), MaxRetry)
			wait = retry
		}
		if !result.Due.IsZero() {
			wait = min(wait, time.Until(result.Due))
		}
		var hold time.Duration
		if result.Wrote {
			hold = fight.afterWrite(l.MaxHold)
		}
		if hold > 0 {
			l.Logger.WithField("wait", hold.String()).Warn("another writer keeps undoing the webhook's changes: backing off")
		}
		if pause(ctx, hold, changed, nil) || pause(ctx, wait-hold, changed, woken) {
			fight.repairs = 0
		}
	}
	return nil
}

// Fatal marks an error that ends the loop, since waiting would not mend it.
func Fatal(err error) error { return fatal{err} }

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// pause waits for d at most, and reports whether changed was what ended the wait.
func pause(ctx context.Context, d time.Duration, changed, woken <-chan struct{}) bool {
	select {
	case <-changed:
		return true
	case <-ctx.Done():
	case <-woken:
	case <-time.After(d):
	}
	return false
}

// A fight counts the repairs that came in a row.
type fight struct {
	repairs int
	resumed time.Time
}

// afterWrite returns how long to leave drift alone.
func (f *fight) afterWrite(maxHold time.Duration) (hold time.Duration) {
	if time.Since(f.resumed) > fightTimeout {
		f.repairs = 0
	}
	f.repairs++
	if f.repairs > fightAfter {
		hold = min(125*time.Millisecond<<min(f.repairs-fightAfter, 16), maxHold)
	}
	f.resumed = time.Now().Add(hold)
	return hold
}

// A Bell wakes one loop, for what no watch on the cluster reports.
type Bell chan struct{}

// NewBell returns a Bell that has not been rung.
func NewBell() Bell { return make(Bell, 1) }

// Ring never waits.
func (b Bell) Ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// Await reports false if ctx ends before the event.
func Await[T any](ctx context.Context, event <-chan T) bool {
	select {
	case <-event:
		return true
	case <-ctx.Done():
		return false
	}
}

// Sleep reports false if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool { return Await(ctx, time.After(d)) }

// Earlier treats the zero time as never.
func Earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

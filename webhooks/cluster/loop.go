package cluster

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
)

const (
	// resync covers a watch that has gone silent.
	resync      = time.Minute
	passTimeout = 15 * time.Second

	minRetry, maxRetry = 200 * time.Millisecond, 5 * time.Second

	// So many repairs in a row are a fight with another writer.
	fightAfter   = 8
	fightTimeout = 3 * time.Second
	maxFightHold = 30 * time.Second
)

// A loop runs a pass whenever one of its objects changes, or the pass is due.
type loop struct {
	pass    func(context.Context) (passResult, error)
	watches []watcher
	// changed, if set, returns a channel for a change on this side, which never
	// has to wait.
	changed func() <-chan struct{}
	maxHold time.Duration
	logger  logrus.FieldLogger
	report  func(error)
}

type passResult struct {
	wrote bool
	due   time.Time // zero: not before the resync
}

// A watcher calls wake when something may have changed, until ctx ends.
type watcher func(ctx context.Context, wake func(), report func(error))

// run returns an error only if a pass has returned a fatal one.
func (l loop) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer watchers.Wait()
	defer cancel()
	woken := make(chan struct{}, 1)
	wake := func() {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
	for _, watch := range l.watches {
		watchers.Go(func() { watch(ctx, wake, l.report) })
	}

	var fight fight
	for retry := time.Duration(0); ctx.Err() == nil; {
		var changed <-chan struct{}
		if l.changed != nil {
			changed = l.changed()
		}
		passCtx, cancelPass := context.WithTimeout(ctx, passTimeout)
		result, err := l.pass(passCtx)
		cancelPass()
		if _, ok := errors.AsType[fatal](err); ok {
			return err
		}

		wait := resync
		if err == nil {
			retry = 0
		} else if ctx.Err() == nil {
			l.report(err)
			retry = min(max(2*retry, minRetry), maxRetry)
			wait = retry
		}
		if !result.due.IsZero() {
			wait = min(wait, time.Until(result.due))
		}
		var hold time.Duration
		if result.wrote {
			if hold = fight.afterWrite(l.maxHold); hold > 0 {
				l.logger.WithField("wait", hold.String()).Warn("another writer keeps undoing the webhook's changes: backing off")
			}
		}
		if pause(ctx, hold, changed, nil) || pause(ctx, wait-hold, changed, woken) {
			fight.repairs = 0
		}
	}
	return nil
}

// A fatal error ends a loop. Waiting would not mend it.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// pause reports whether changed was what ended it.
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

type fight struct {
	repairs int
	resumed time.Time
}

// afterWrite returns how long to leave drift alone.
func (f *fight) afterWrite(maxHold time.Duration) (hold time.Duration) {
	if time.Since(f.resumed) > fightTimeout {
		f.repairs = 0
	}
	if f.repairs++; f.repairs > fightAfter {
		hold = min(125*time.Millisecond<<min(f.repairs-fightAfter, 16), maxHold)
	}
	f.resumed = time.Now().Add(hold)
	return hold
}

// watch is a watcher for o alone, which RBAC can allow by name. It begins at any
// version, as passes read for themselves. Asking for the latest times out where
// etcd does not tell the API server's cache that it is current.
func (o object[T]) watch(ctx context.Context, wake func(), report func(error)) {
	const seconds, pauseAfter = 300, 500 * time.Millisecond
	options := metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", o.name).String(), ResourceVersion: "0", TimeoutSeconds: new(int64(seconds)),
	}
	for {
		events, err := o.api.Watch(ctx, options)
		if err == nil {
			wake() // for a deletion that came between two watches
			stop := context.AfterFunc(ctx, events.Stop)
			for range events.ResultChan() {
				wake()
			}
			stop()
			events.Stop()
		} else if apierrors.IsForbidden(err) { // the pass reports an outage
			report(o.wrap("watch", err))
			sleep(ctx, maxRetry)
			wake()
		}
		if !sleep(ctx, pauseAfter) {
			return
		}
	}
}

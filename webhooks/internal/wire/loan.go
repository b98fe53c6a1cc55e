package wire

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"
)

var errGone = errors.New("the caller has hung up, or its timeout is over")

// A loan is a review's turn and room, from the moment that user code may run.
type loan struct {
	gone context.Context // ends when nobody waits for the answer any more
	stop func()

	mu         sync.Mutex
	pinned     bool
	turn, room share
}

// GiveBackWhenGone gives b's turn and room back once the caller of r has hung up, or
// its timeout is over, so that a handler that never returns holds nobody up. Call it
// when b has all that it needs, and decode or copy only under [Body.Pin] from then on.
// The bytes stay valid until Release.
func (b *Body) GiveBackWhenGone(r *http.Request, received time.Time) {
	if b.turn.of == nil && b.room.of == nil {
		return
	}
	gone, cancel := context.WithDeadline(r.Context(), received.Add(cmp.Or(Timeout(r), maxTimeout)))
	l := &loan{gone: gone, turn: b.turn, room: b.room}
	b.turn, b.room = share{}, share{}
	b.loan = l
	stopWatching := context.AfterFunc(gone, l.giveBackUnlessPinned)
	l.stop = func() {
		stopWatching()
		cancel()
	}
}

// Pin keeps b's turn and room until Unpin, even if the caller goes. On a starved
// replica decoding can outlast the timeout, and the next review must not start its own meanwhile.
//
// After an error the caller has gone already, and the review has to stop. A small
// review has neither turn nor room, and never gets that error.
func (b *Body) Pin() error { return b.loan.setPinned(true) }

// Unpin comes before user code, which may never return. Its error is that of Pin.
// It may be called again without a Pin in between.
func (b *Body) Unpin() error { return b.loan.setPinned(false) }

func (l *loan) setPinned(pinned bool) error {
	if l == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.gone.Err() != nil {
		l.giveBack()
		return errGone
	}
	l.pinned = pinned
	return nil
}

func (l *loan) giveBackUnlessPinned() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.pinned {
		l.giveBack()
	}
}

func (l *loan) end() {
	if l == nil {
		return
	}
	l.stop()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.giveBack()
}

func (l *loan) giveBack() {
	l.turn.release()
	l.room.release()
}

package webhooks

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Running out of time is a failure only if the webhook had all of its time. A
// requester can take some away, by filling the queue or by setting a short timeout.

func (x *exchange) isLate() bool { return !x.deadline.IsZero() && !time.Now().Before(x.deadline) }

// ranOutOfTime also knows the error of client-go's rate limiter, which gives up
// ahead of a deadline. That error has no type.
func (x *exchange) ranOutOfTime(failure error) bool {
	return x.isLate() || failure != nil && strings.Contains(failure.Error(), "would exceed context deadline")
}

// unlessCrowdedOut returns v, or the denial of a review that waited and ran out of time.
func (x *exchange) unlessCrowdedOut(v verdict) verdict {
	if !x.body.Waited || !x.ranOutOfTime(v.failure) || x.standing.Load() != nil {
		return v
	}
	if diag.IsPanic(v.failure) {
		x.noteOverruled(v, nil)
	}
	return verdict{denial: wire.Crowded().Status()}
}

// answerInTime denies at the deadline, even if a handler goes on, if the review
// has waited or a denial is certain. The review keeps its turn until that handler
// returns, or its caller has gone.
func (x *exchange) answerInTime(w http.ResponseWriter) {
	waited := x.body.Waited
	decided := make(chan reply, 1)
	go func() {
		reply := reply{failure: errGoexit}
		defer func() { // net/http recovers only on its own goroutines
			if value := recover(); value != nil {
				reply.failure = diag.NewPanic(value)
			}
			decided <- reply
		}()
		reply = x.decide()
	}()
	select {
	case reply := <-decided:
		x.answer(w, reply)
	case <-time.After(time.Until(x.deadline)):
		if denial := x.standing.Load(); denial != nil {
			x.answer(w, x.replyTo(*denial))
		} else if waited {
			x.answer(w, x.replyTo(verdict{denial: wire.Crowded().Status()}))
		} else {
			x.answer(w, <-decided)
		}
	}
}

var errGoexit = errors.New("a handler ended its goroutine")

// outlastShortTimeout holds a late failure back if the timeout is shorter than
// the path's. It is then what was left of the requester's own, and under Ignore an
// early failure would leave the API server time to store the object.
func (x *exchange) outlastShortTimeout(failure error) {
	if !x.ranOutOfTime(failure) || !wire.HasCaller(x.post) {
		return
	}
	x.wh.mu.RLock()
	full := cmp.Or(x.policy.Timeout, 10*time.Second)
	x.wh.mu.RUnlock()
	if timeout := wire.Timeout(x.post); timeout < full {
		ctx, cancel := context.WithDeadline(x.post.Context(), x.received.Add(timeout))
		defer cancel()
		<-ctx.Done()
	}
}

package wire

import (
	"cmp"
	"context"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/semaphore"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

const (
	// An update holds two objects of up to 1.5 MiB, and JSON escapes a byte such
	// as '<' to six, so about 19 MB covers every object that etcd can store.
	defaultMaxBytes = 32 << 20

	// A review takes about three times its size while it runs, and the garbage
	// collector doubles that.
	defaultMaxInFlight = 16 << 20

	// smallBody is the size up to which a request is read without waiting.
	smallBody = 256 << 10

	// minHead reaches past the uid of any review from the API server.
	minHead = 256

	// A sender that takes longer than patience for smallBody bytes steps aside, as
	// long as all those that have done so have sent less than maxAside.
	patience = 50 * time.Millisecond
	maxAside = 64 << 20
)

// Limits bound the memory that requests take. Zero means the default.
type Limits struct {
	MaxBytes    int64 // of one body
	MaxInFlight int64 // of all large bodies together
	MaxDecoded  int64 // of one object
}

// An Intake reads bodies, and makes large ones take turns. The zero value is ready.
//
// Turns go in the order of arrival, so that a burst cannot exhaust a replica's memory:
//
//   - Of the bodies over 64 KiB, at most eight are scanned at once.
//   - The bodies over 256 KiB may together be MaxInFlight long. Two always fit.
//   - Those that decode to over 1 MiB may together decode to four times MaxInFlight.
//     One that needs more runs alone.
//
// A sender that takes over 50 ms for the next 256 KiB gives up its turn until it sends
// more. Once such senders have sent 64 MiB in all, further ones keep their turn until
// their timeout. On HTTP/2, which the API server uses only for a URL on loopback, a
// body is read before it waits. [Body.GiveBackWhenGone] says when a turn ends early.
type Intake struct {
	once    sync.Once
	bodies  budget // bytes of the large bodies that have their turn
	aside   budget // bytes of the bodies whose senders have stalled
	decoded budget // bytes of decoded objects
	scans   budget // bodies that are being scanned
}

// A budget is what reviews share, first come first served.
type budget struct {
	*semaphore.Weighted
	size int64
}

func newBudget(size int64) budget { return budget{semaphore.NewWeighted(size), size} }

// A share is what one review holds of a budget.
type share struct {
	of   *budget
	size int64
}

func (s *share) tryAdd(from *budget, size int64) bool {
	if !from.TryAcquire(size) {
		return false
	}
	*s = share{from, s.size + size}
	return true
}

func (s *share) release() {
	if s.of != nil {
		s.of.Release(s.size)
	}
	*s = share{}
}

// await reports whether s, which is empty, got its size before the deadline.
func (b *Body) await(ctx context.Context, s *share, from *budget, size int64) bool {
	if s.tryAdd(from, size) {
		return true
	}
	b.Waited = true
	ctx, cancel := context.WithDeadline(ctx, b.Deadline)
	defer cancel()
	if from.Acquire(ctx, size) != nil {
		return false
	}
	*s = share{from, size}
	return true
}

// Crowded is the refusal of a review that waited, and then ran out of time.
func Crowded() *Refusal {
	return overLimit(http.StatusTooManyRequests, "too many large reviews are in flight: this one waited, and its time ran out; try again")
}

// Read fills b, which must be released whatever the result. A body that is over a
// limit leaves its beginning in b.
func (in *Intake) Read(b *Body, w http.ResponseWriter, r *http.Request, limits Limits, received time.Time) *Refusal {
	if refusal := checkContentType(r.Header.Get("Content-Type")); refusal != nil {
		return refusal
	}
	in.once.Do(func() {
		size := cmp.Or(max(limits.MaxInFlight, 0), defaultMaxInFlight)
		in.bodies = newBudget(size)
		in.aside = newBudget(maxAside)
		in.scans = newBudget(maxScans)
		in.decoded = newBudget(max(size*decodedPerByte, size)) // in case that overflows
	})
	b.intake = in
	b.MaxDecoded = codec.MaxDecoded(limits.MaxDecoded)
	b.Deadline = received.Add(maxTimeout)
	if timeout := Timeout(r); timeout > 0 {
		b.Deadline = received.Add(timeout - timeout/4)
	}
	limit := cmp.Or(max(limits.MaxBytes, 0), defaultMaxBytes)

	// The head comes first: it holds the uid, and a sender that only claims a
	// large body gets neither a turn nor the memory.
	head := min(max(limit, minHead), smallBody)
	complete, err := b.fill(r, head, head)
	large := err == nil && !complete && max(r.ContentLength, int64(len(b.Bytes))) <= limit
	if large {
		complete, err = b.readLarge(w, r, limit)
	}
	b.deep = mayNestDeeply(b.Bytes)
	switch {
	case err != nil && b.Waited:
		return Crowded()
	case err != nil:
		refusal := Malformed("read the request body: %v", err)
		refusal.OverLimit = large // so that a busy API server hears a denial
		return refusal
	case !complete || int64(len(b.Bytes)) > limit:
		return overLimit(http.StatusRequestEntityTooLarge, "the review is longer than the webhook's limit of %d bytes", limit)
	}
	return nil
}

func (b *Body) readLarge(w http.ResponseWriter, r *http.Request, limit int64) (complete bool, err error) {
	_ = http.NewResponseController(w).SetReadDeadline(b.Deadline) // a recorder has no deadlines
	// HTTP/2 streams share a flow-control window, so one that waited unread
	// would hold up all others. It waits with its body in memory instead.
	if r.ProtoMajor >= 2 {
		complete, err = b.fill(r, limit, limit)
		if !complete {
			return false, err
		}
	}
	// Half the budget at most, so that no single review stops the queue.
	size := b.intake.bodies.size / 2
	if r.ContentLength > 0 {
		size = min(size, r.ContentLength)
	}
	for err == nil && int64(len(b.Bytes)) <= limit {
		if b.turn.of == nil && !b.await(r.Context(), &b.turn, &b.intake.bodies, size) {
			return false, errors.New("no turn")
		}
		b.aside.release()
		if complete {
			return true, nil
		}
		complete, err = b.readPart(r, limit)
	}
	return false, err
}

// readPart reads some more. A sender that stalls loses its turn meanwhile.
func (b *Body) readPart(r *http.Request, limit int64) (complete bool, err error) {
	enough := min(int64(len(b.Bytes))+smallBody, limit)
	fired := make(chan struct{})
	timer := time.AfterFunc(patience, func() {
		if b.aside.tryAdd(&b.intake.aside, enough) {
			b.turn.release()
		}
		close(fired)
	})
	complete, err = b.fill(r, enough, limit)
	if !timer.Stop() {
		<-fired
		b.Waited = b.Waited || err == nil
	}
	return complete, err
}

func checkContentType(header string) *Refusal {
	if header == contentTypeJSON || header == "" {
		return nil
	}
	if mediaType, _, _ := mime.ParseMediaType(header); mediaType == contentTypeJSON {
		return nil
	}
	return refuse(http.StatusUnsupportedMediaType, "the Content-Type is %.64q: send %s", header, contentTypeJSON)
}

// Package wire reads the API server's requests and writes refusals, for
// admission and conversion alike.
package wire

import (
	"cmp"
	"context"
	"io"
	"mime"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"
	"golang.org/x/sync/semaphore"
)

const (
	// An update holds two objects of up to 1.5 MiB, and JSON escapes a byte such
	// as '<' to six, so about 19 MB covers every object that etcd can store.
	defaultMaxBytes = 32 << 20

	// A review takes about three times its size while it runs, and the garbage
	// collector doubles that.
	defaultMaxInFlight = 16 << 20

	// smallBody is the size up to which a request never waits.
	smallBody = 256 << 10

	// minHead reaches past the uid of any review from the API server.
	minHead = 256

	// maxTimeout is the longest that the API server waits for a webhook.
	maxTimeout = 30 * time.Second
)

// Limits bound the memory that requests take. Zero means the default.
type Limits struct {
	MaxBytes    int64 // of one body
	MaxInFlight int64 // of all large bodies together
}

// An Intake reads bodies, and makes large ones take turns. The zero value is ready.
type Intake struct {
	once   sync.Once
	budget int64
	turns  *semaphore.Weighted
}

// A Body is the bytes of a request or an answer, valid until Release.
type Body struct {
	Bytes []byte

	buffer *[]byte
	turns  *semaphore.Weighted
	weight int64
}

var smallBuffers, largeBuffers sync.Pool // of *[]byte

func poolFor(size int) *sync.Pool {
	if size <= smallBody+1 {
		return &smallBuffers
	}
	return &largeBuffers
}

// Release gives the memory and the turn back.
func (b *Body) Release() {
	b.recycle()
	if b.turns != nil {
		b.turns.Release(b.weight)
	}
	*b = Body{}
}

func (b *Body) recycle() {
	if b.buffer != nil {
		poolFor(cap(*b.buffer)).Put(b.buffer)
	}
}

// Read fills b, which must be released whatever the result. A body that is too
// long leaves its beginning in b. The deadline, if any, bounds a large body.
func (in *Intake) Read(b *Body, w http.ResponseWriter, r *http.Request, limits Limits, deadline time.Time) *Refusal {
	if refusal := checkContentType(r.Header.Get("Content-Type")); refusal != nil {
		return refusal
	}
	limit := limits.MaxBytes
	if limit <= 0 {
		limit = defaultMaxBytes
	}
	// The head comes first: it holds the uid, and a sender that only claims a
	// large body gets neither a turn nor the memory.
	complete, err := b.fill(r, min(max(limit, minHead), smallBody))
	if err == nil && !complete && max(r.ContentLength, int64(len(b.Bytes))) <= limit {
		in.once.Do(func() {
			in.budget = cmp.Or(max(limits.MaxInFlight, 0), defaultMaxInFlight)
			in.turns = semaphore.NewWeighted(in.budget)
		})
		complete, err = in.readLarge(b, w, r, limit, cmp.Or(deadline, time.Now().Add(maxTimeout)))
	}
	switch {
	case errors.Is(err, errNoTurn):
		return overLimit(http.StatusTooManyRequests, "%v", err)
	case err != nil:
		return refuse(http.StatusBadRequest, "read the request body: %v", err)
	case !complete || int64(len(b.Bytes)) > limit:
		return overLimit(http.StatusRequestEntityTooLarge, "the review is longer than the webhook's limit of %d bytes", limit)
	}
	return nil
}

var errNoTurn = errors.New("too many large reviews are in flight: this one's time ran out before its turn")

func (in *Intake) readLarge(b *Body, w http.ResponseWriter, r *http.Request, limit int64, deadline time.Time) (complete bool, err error) {
	// A stalled sender must give its turn up. A recorder has no deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(deadline)
	// HTTP/2 streams share a flow-control window, so one that waited unread
	// would hold up all others. It waits with its body in memory instead.
	if r.ProtoMajor >= 2 {
		if complete, err = b.fill(r, limit); err != nil || !complete {
			return complete, err
		}
	}
	// Half the budget at most, so that no single sender stops the queue.
	weight := in.budget / 2
	if r.ContentLength > 0 {
		weight = min(weight, r.ContentLength)
	}
	if !in.turns.TryAcquire(weight) {
		ctx, cancel := context.WithDeadline(r.Context(), deadline)
		defer cancel()
		if in.turns.Acquire(ctx, weight) != nil {
			return false, errNoTurn
		}
	}
	b.turns, b.weight = in.turns, weight
	if complete {
		return true, nil
	}
	return b.fill(r, limit)
}

// fill reads to the end of the body, or until b holds more than limit bytes.
func (b *Body) fill(r *http.Request, limit int64) (complete bool, err error) {
	if r.Body == nil {
		return true, nil
	}
	for int64(len(b.Bytes)) <= limit {
		if have := int64(len(b.Bytes)); len(b.Bytes) == cap(b.Bytes) {
			want := max(4*have, 4<<10)
			if r.ContentLength > 0 && r.ContentLength >= have {
				want = r.ContentLength
			}
			b.Grow(int(min(want, limit) + 1)) // one more, to meet the end
		}
		n, err := r.Body.Read(b.Bytes[len(b.Bytes) : min(int64(cap(b.Bytes)-1), limit)+1])
		b.Bytes = b.Bytes[:len(b.Bytes)+n]
		if err != nil {
			if errors.Is(err, io.EOF) {
				return true, nil
			}
			return false, err
		}
	}
	return false, nil
}

// Grow moves b to pooled memory with room for size bytes in all.
func (b *Body) Grow(size int) {
	buffer, _ := poolFor(size).Get().(*[]byte)
	if buffer == nil || cap(*buffer) < size {
		buffer = new(make([]byte, 0, size))
	}
	b.Bytes = append((*buffer)[:0], b.Bytes...)
	b.recycle()
	b.buffer = buffer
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

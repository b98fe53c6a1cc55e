package wire

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// A Body is the bytes of a request or an answer, valid until Release.
type Body struct {
	Bytes []byte
	// Waited says that other reviews, or a busy sender, have used up some of the time.
	Waited bool
	// Deadline bounds waiting, and the whole of a review that has waited. It leaves a
	// quarter of the timeout: with a queue, the API server may have been slow to send.
	Deadline time.Time
	// MaxDecoded is the limit on the decoded size of each object.
	MaxDecoded int64

	buffer *[]byte
	deep   bool

	intake *Intake
	// Shares of the intake's budgets.
	turn, aside, room share
	loan              *loan // in place of turn and room, after GiveBackWhenGone
	roomFor           []*codec.Type
	noRoom            bool
}

var smallBuffers, largeBuffers sync.Pool // of *[]byte

func poolFor(size int) *sync.Pool {
	if size <= smallBody+1 {
		return &smallBuffers
	}
	return &largeBuffers
}

// Head returns as much of b as holds the request's identity, and cannot nest deeply.
func (b *Body) Head() []byte { return b.Bytes[:min(len(b.Bytes), 4<<10)] }

// Release gives the memory and the turn back.
func (b *Body) Release() {
	b.recycle()
	b.turn.release()
	b.aside.release()
	b.room.release()
	b.loan.end()
	*b = Body{}
}

func (b *Body) recycle() {
	if b.buffer != nil {
		poolFor(cap(*b.buffer)).Put(b.buffer)
	}
}

// fill reads to the end of the body, or until b holds more than enough bytes.
// Past a small body, memory follows what has arrived and not what is claimed.
func (b *Body) fill(r *http.Request, enough, limit int64) (complete bool, err error) {
	if r.Body == nil {
		return true, nil
	}
	for int64(len(b.Bytes)) <= enough {
		if have := int64(len(b.Bytes)); len(b.Bytes) == cap(b.Bytes) {
			want := max(4*have, 4<<10)
			if r.ContentLength > 0 && r.ContentLength >= have {
				want = min(r.ContentLength, max(want, smallBody))
			}
			b.Grow(int(min(want, limit) + 1)) // one more, to meet the end
		}
		end := min(int64(cap(b.Bytes)-1), enough) + 1 // enough may be the largest int64
		n, err := r.Body.Read(b.Bytes[len(b.Bytes):end])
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

// Drain sends the answer to a request that is over a limit, and throws the rest
// of its body away. Otherwise the server would close the connection, and a caller
// that is still sending would see that error in place of the answer.
func Drain(w http.ResponseWriter, r *http.Request) {
	const linger = 5 * time.Second
	if r.ProtoMajor != 1 || !HasCaller(r) {
		return
	}
	// A wrapped writer may support neither, and then the answer follows the draining.
	end := time.Now().Add(linger)
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(end)
	_ = control.Flush()
	for time.Now().Before(end) {
		if _, err := io.CopyN(io.Discard, r.Body, smallBody); err != nil {
			return
		}
	}
}

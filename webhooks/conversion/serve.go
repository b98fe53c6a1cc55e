package conversion

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/converted"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// ServeHTTP answers one review. If any object cannot be converted the whole
// review fails, with a message that names the object and the cause. In an
// oversized review, the name is looked for only in the first 256 KiB.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	received := time.Now()
	var body, answer wire.Body
	defer body.Release()
	defer answer.Release()
	in := h.newReview(&body)
	limits := wire.Limits{MaxBytes: h.MaxBodyBytes, MaxInFlight: h.MaxBytesInFlight, MaxDecoded: h.MaxDecodedBytes}
	refusal := h.intake.Read(&body, w, r, limits, received)
	if refusal == nil || refusal.OverLimit { // one that is cut short may still have the uid
		unreadable := wire.Scan(&body, in.decode, refusal == nil && r.Context().Err() == nil)
		refusal = cmp.Or(wire.CheckType(in.TypeMeta, group, reviewKind), refusal, unreadable)
	}
	if refusal == nil {
		refusal = in.makeRoom(r.Context())
	}
	if refusal != nil {
		h.refuse(w, r, in, refusal)
		return
	}

	answer.Grow(len(body.Bytes) + len(body.Bytes)/4 + 256)
	body.GiveBackWhenGone(r, received)
	ctx, cancel := wire.WithDeadline(r.Context(), wire.Deadline(r, received))
	defer cancel()
	convert := func(out []byte) []byte {
		out, err := in.convertAll(ctx, out)
		if err != nil {
			h.log(err)
			return in.failure(err)
		}
		return out
	}
	wire.WriteJSON(w, http.StatusOK, wire.Descend(&body, convert, answer.Bytes))
}

func (h *Handler) refuse(w http.ResponseWriter, r *http.Request, in *review, refusal *wire.Refusal) {
	err := errors.New(refusal.Message)
	if items := in.Request.Objects.items; refusal.OverLimit && len(items) > 0 {
		err = items[0].blame(err, 0, in.Request.DesiredAPIVersion)
	}
	in.body.Release()
	in.notify(converted.Event{Err: err})
	h.log(err)
	if refusal.OverLimit && in.Request.UID != "" {
		wire.WriteJSON(w, http.StatusOK, in.failure(err))
	} else {
		refusal.Write(w)
	}
	if refusal.OverLimit {
		wire.Drain(w, r)
	}
}

// convertAll appends the answer for a success to out.
func (in *review) convertAll(ctx context.Context, out []byte) ([]byte, error) {
	desired, err := schema.ParseGroupVersion(in.Request.DesiredAPIVersion)
	if err != nil || desired.Version == "" {
		err = errors.Errorf("the desiredAPIVersion %.128q is not a group and a version", in.Request.DesiredAPIVersion)
		in.notify(converted.Event{Err: err})
		return nil, err
	}
	out = append(in.beginAnswer(out), `,"result":{"status":"Success"},"convertedObjects":[`...)
	items := in.Request.Objects.items
	for i := range items {
		o := object{item: items[i], body: in.body}
		out, err = o.convert(ctx, codec.AppendComma(out), in.known, desired)
		if err != nil {
			err = o.blame(err, i, in.Request.DesiredAPIVersion)
		}
		o.event.Err = err
		in.notify(o.event)
		if err != nil {
			return nil, err
		}
	}
	return append(out, `]}}`...), nil
}

func (in *review) notify(e converted.Event) {
	for _, observe := range in.observers {
		observe(e)
	}
}

func (h *Handler) log(err error) {
	skipped, ok := h.failureLog.Allow()
	if !ok {
		return
	}
	entry := diag.WithFailure(diag.Logger(h.Logger).WithFields(nil), err)
	diag.WithSkipped(entry, skipped).Error("conversion failed")
}

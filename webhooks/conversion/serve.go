package conversion

import (
	"cmp"
	"context"
	"net/http"
	"time"

	"github.com/pkg/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/internal/codec"
	"github.com/hookmux/hookmux/internal/logging"
	"github.com/hookmux/hookmux/internal/wire"
)

const group, reviewKind = "apiextensions.k8s.io", "ConversionReview"

type review struct {
	metav1.TypeMeta `json:",inline"`
	Request         *struct {
		UID               string     `json:"uid"`
		DesiredAPIVersion string     `json:"desiredAPIVersion"`
		Objects           []wire.Raw `json:"objects"`
	} `json:"request"`
}

// ServeHTTP answers one review. If any object cannot be converted the whole
// review fails, with a message that names the object and the cause.
func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	deadline := wire.Deadline(r, time.Now())
	var body wire.Body
	defer body.Release()
	var in review
	refusal := h.intake.Read(&body, w, r, wire.Limits{MaxBytes: h.MaxBodyBytes}, deadline)
	if refusal == nil || refusal.OverLimit { // one that is cut short may still have the uid
		unreadable := wire.Decode(body.Bytes, &in)
		refusal = cmp.Or(wire.CheckType(in.TypeMeta, group, reviewKind), refusal, unreadable)
	}
	if refusal == nil && in.Request == nil {
		refusal = wire.Malformed("the review has no request")
	}
	if refusal != nil {
		err := errors.New(refusal.Message)
		h.notify(Event{Err: err})
		if h.log(err); refusal.OverLimit && in.Request != nil && in.Request.UID != "" {
			wire.WriteJSON(w, http.StatusOK, in.failure(err))
		} else {
			refusal.Write(w)
		}
		return
	}

	ctx := wire.NewContext(r.Context(), deadline)
	defer ctx.Close()
	answer, err := h.convertAll(ctx, &in, len(body.Bytes))
	if err != nil {
		h.log(err)
		answer = in.failure(err)
	}
	wire.WriteJSON(w, http.StatusOK, answer)
}

// convertAll returns the answer for a success.
func (h *Handler) convertAll(ctx context.Context, in *review, size int) ([]byte, error) {
	desired, err := schema.ParseGroupVersion(in.Request.DesiredAPIVersion)
	if err != nil || desired.Version == "" {
		err = errors.Errorf("the desiredAPIVersion %.128q is not a group and a version", in.Request.DesiredAPIVersion)
		h.notify(Event{Err: err})
		return nil, err
	}
	out := append(in.beginAnswer(size), `,"result":{"status":"Success"},"convertedObjects":[`...)
	for i, raw := range in.Request.Objects {
		if i > 0 {
			out = append(out, ',')
		}
		o := object{raw: raw}
		if out, err = h.convert(ctx, out, &o, desired); err != nil {
			err = errors.Wrapf(err, "convert %s to %.128s", o.describe(i), desired)
		}
		o.event.Err = err
		if h.notify(o.event); err != nil {
			return nil, err
		}
	}
	return append(out, `]}}`...), nil
}

// beginAnswer is written by hand so that the objects are not scanned once more.
func (in *review) beginAnswer(room int) []byte {
	out := append(make([]byte, 0, room+256), `{"kind":"`+reviewKind+`","apiVersion":`...)
	out = append(codec.AppendString(out, cmp.Or(in.APIVersion, group+"/v1")), `,"response":{"uid":`...)
	return codec.AppendString(out, in.Request.UID)
}

func (in *review) failure(err error) []byte {
	return append(codec.AppendString(append(in.beginAnswer(0), `,"result":{"status":"Failure","message":`...), err.Error()), `}}}`...)
}

func (h *Handler) log(err error) {
	if skipped, ok := h.failureLog.Allow(); ok {
		logging.WithSkipped(logging.WithFailure(logging.OrStandard(h.Logger).WithFields(nil), err), skipped).Error("conversion failed")
	}
}

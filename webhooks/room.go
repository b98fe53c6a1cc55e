package webhooks

import (
	"slices"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Plan implements [wire.Planner]. A review that has waited, or whose caller has hung
// up, decodes later, where that is watched.
func (x *exchange) Plan(partial *admissionv1.AdmissionRequest) *codec.Type {
	if x.body.Waited || x.post.Context().Err() != nil {
		return nil
	}
	if t := x.routes.Plan(partial); t != nil && x.body.TryReserve(t) {
		return t
	}
	return nil
}

// makeRoom waits until there is memory for the objects in each type of the chain.
func (x *exchange) makeRoom() *wire.Refusal {
	needsCloserLook := func(s *step) bool { return s.objectType != nil && !x.body.TryReserve(s.objectType) }
	if !slices.ContainsFunc(x.chain, needsCloserLook) {
		return nil
	}
	x.review.New = wire.Decoded{}
	x.review.Old = wire.Decoded{}
	size := wire.Scan(&x.body, (*exchange).measure, x)
	return x.body.AwaitRoom(x.post.Context(), size)
}

// measure returns what the objects take in all types of the chain, and notes those that are too large.
func (x *exchange) measure() (total int64) {
	request := x.review.Request
	measured := map[*codec.Type]bool{nil: true}
	for _, s := range x.chain {
		t := s.objectType
		if measured[t] {
			continue
		}
		measured[t] = true
		size, err := t.Size(request.Object.Raw, x.body.MaxDecoded)
		if err != nil {
			x.noteMisfit(t, misfit{tooLarge: err})
			continue // it will be denied with nothing decoded
		}
		oldSize, err := t.Size(request.OldObject.Raw, x.body.MaxDecoded)
		if err != nil {
			x.noteMisfit(t, misfit{unread: err})
			oldSize = x.body.MaxDecoded // the most that can be left of it
		}
		total += size + oldSize
	}
	return total
}

package webhooks

import (
	"slices"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// Plan implements [wire.Planner]. A review that has waited decodes later, where
// its deadline is watched.
func (x *exchange) Plan(partial *admissionv1.AdmissionRequest) *codec.Type {
	if t := x.routes.Plan(partial); t != nil && !x.body.Waited && x.body.HasRoom(t) {
		return t
	}
	return nil
}

// makeRoom waits until there is memory for the objects in each type of the chain.
func (x *exchange) makeRoom() *wire.Refusal {
	if !slices.ContainsFunc(x.chain, func(s *step) bool { return s.objectType != nil && !x.body.HasRoom(s.objectType) }) {
		return nil
	}
	x.review.New, x.review.Old = wire.Decoded{}, wire.Decoded{}
	return x.body.AwaitRoom(x.post.Context(), wire.Scan(&x.body, (*exchange).decodedSize, x))
}

func (x *exchange) decodedSize() (total int64) {
	measured := map[*codec.Type]bool{nil: true}
	for _, s := range x.chain {
		if measured[s.objectType] {
			continue
		}
		measured[s.objectType] = true
		size, ok := s.objectType.Size(x.review.Request.Object.Raw)
		if !ok {
			continue // it will be denied with nothing decoded
		}
		oldSize, ok := s.objectType.Size(x.review.Request.OldObject.Raw)
		if !ok {
			oldSize = codec.MaxDecoded // the most that can be left of it
		}
		total += size + oldSize
	}
	return total
}

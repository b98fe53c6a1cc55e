package webhooks

import (
	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"

	"github.com/hookmux/hookmux/webhooks/internal/clone"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/patch"
	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// decodedObjects lets a chain decode each object once for each Go type.
type decodedObjects struct {
	new, old pristine
	backing  [2]wire.Decoded // for the first value of each, which saves two allocations
	marks    *clone.Marks    // of the running mutator's copy
}

// pristine holds one object in each type, as values that no handler has seen.
type pristine []wire.Decoded

func (d *decodedObjects) seed(review wire.Review) {
	d.backing = [2]wire.Decoded{review.New, review.Old}
	d.new = d.backing[0:1:1]
	d.old = d.backing[1:2:2]
}

func (p pristine) find(t *codec.Type) any {
	for _, d := range p {
		if d.Type != nil && d.Type.Go == t.Go {
			return d.Value
		}
	}
	return nil
}

// take returns the object for a handler to own. Unless keep is set, that is the
// pristine value itself, and the type must not be asked for again.
func (p *pristine) take(t *codec.Type, raw []byte, keep bool) (value any, err error) {
	value = p.find(t)
	if value == nil {
		value, err = t.Decode(raw)
		if err != nil {
			return nil, err
		}
		*p = append(*p, wire.Decoded{Type: t, Value: value})
	}
	if !keep {
		return value, nil
	}
	if copied, ok := clone.Of(value); ok {
		return copied, nil
	}
	return t.Decode(raw)
}

func (p *pristine) keepCopy(t *codec.Type, value any) {
	if copied, ok := clone.Of(value); ok {
		*p = append(*p, wire.Decoded{Type: t, Value: copied})
	}
}

// takeNew returns the object for s to own. neededAgain says that a later handler
// takes the same type.
func (x *exchange) takeNew(s *step, neededAgain bool) (any, error) {
	value, err := x.decoded.new.take(s.objectType, x.object.Bytes(), neededAgain && !s.mutates)
	if err == nil && s.mutates {
		value, x.decoded.marks, err = clone.Marked(value, x.object.Bytes())
	}
	return value, err
}

// keepEdits adds to the patch what the mutator s did to the value from takeNew.
func (x *exchange) keepEdits(s *step, edited any, neededAgain bool) error {
	if err := x.body.Pin(); err != nil {
		return Failure(err)
	}
	before := x.decoded.new.find(s.objectType)
	changed, err := x.object.Diff(patch.Edit{Before: before, After: edited, Marks: x.decoded.marks, GoForm: s.goForm})
	if err != nil {
		return x.judgeUnpatchable(err)
	}
	if changed {
		x.decoded.new = x.decoded.new[:0]
		if neededAgain {
			x.decoded.new.keepCopy(s.objectType, edited)
		}
	}
	return nil
}

// judgeUnpatchable returns the verdict on edits that make no patch. What a requester can
// provoke is a denial, since under failurePolicy Ignore a failure would skip the mutator.
func (x *exchange) judgeUnpatchable(err error) error {
	var refusal *patch.Refusal
	if !errors.As(err, &refusal) {
		return Failure(errors.Wrap(err, "build the patch"))
	}
	x.LogFor(x.review.Request).
		WithFields(logrus.Fields{"cause": refusal.Problem, "advice": refusal.Advice}).
		Warn("a mutator's edits make no patch, so the request is denied")
	return Deny(errors.New("cannot apply the webhook's edits: " + refusal.Reason()))
}

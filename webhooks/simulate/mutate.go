package simulate

import (
	"bytes"
	"slices"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// mutate calls the mutating paths, and notes the object before and after them.
func (r *run) mutate() error {
	sent := r.object.json()
	r.result.Sent = r.objectForResult()
	r.result.Object = r.result.Sent
	if err := r.callMutators(); err != nil {
		return err
	}
	if !bytes.Equal(r.object.json(), sent) {
		r.result.Object = r.objectForResult()
		if r.result.Status == nil {
			r.result.Outcome = webhooks.OutcomePatched
		}
	}
	return nil
}

// reinvocations tracks which paths get a second call: those that asked for one, if
// the object has changed after their first.
type reinvocations struct {
	called, due []*entry
	anyChange   bool
}

func (again *reinvocations) noteChange() {
	again.anyChange = true
	again.due = append(again.due, again.called...)
	again.called = nil
}

func (r *run) callMutators() error {
	entries := r.takingPart(r.cluster.mutating)
	var again reinvocations
	for _, e := range entries {
		p, err := r.mutateAt(e, &again, false)
		if err != nil {
			return err
		}
		r.result.Paths = append(r.result.Paths, p)
	}
	if !again.anyChange || r.result.Status != nil {
		return nil
	}
	if r.creates() {
		before := r.object.json()
		builtin.Admit(r.object.edit())
		if !bytes.Equal(r.object.json(), before) {
			again.noteChange()
		}
	}
	for _, e := range entries {
		p, err := r.mutateAt(e, &again, true)
		if err != nil {
			return err
		}
		if p.Outcome != "" {
			p.Reinvoked = true
			r.result.Paths = append(r.result.Paths, p)
		}
	}
	return nil
}

// mutateAt screens a path in the second round too, where its match conditions can fail anew.
func (r *run) mutateAt(e *entry, again *reinvocations, secondRound bool) (Path, error) {
	if r.result.Status != nil {
		return Path{Path: e.path, SkippedBy: ByEarlierPath}, nil
	}
	p, view, err := r.screen(e)
	isDue := !secondRound || slices.Contains(again.due, e)
	if err != nil || view == nil || !isDue {
		return p, err
	}
	p, patch := r.call(e, view)
	if patch != nil {
		changed, err := r.applyPatch(view, patch)
		if errors.Is(err, errBrokenPatch) { // under every failurePolicy
			r.end(webhooks.OutcomeFailed, apierrors.NewInternalError(err))
			return Path{Path: e.path, Outcome: webhooks.OutcomeFailed, Failure: err.Error()}, nil
		}
		if err != nil {
			return p, err
		}
		if changed {
			again.noteChange()
		}
	}
	if e.wantsSecondCall() {
		again.called = append(again.called, e)
	}
	return p, nil
}

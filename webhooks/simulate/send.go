package simulate

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// Send returns what the cluster would do with request. An error means that it cannot
// tell, as for a kind that needs its CRD, or that the API server itself would refuse the
// object. An object that no path would be called for is never an error, unless no
// cluster serves its apiVersion, or it may have a misspelt kind: see [ErrUnknownKind].
func (c *Cluster) Send(ctx context.Context, request Request) (*Result, error) {
	live := c.updatedBy(ctx, request)
	r, err := c.begin(ctx, request, live)
	if err != nil {
		return nil, err
	}
	result, err := r.finish()
	if err != nil || r.namespace == "" {
		return result, err
	}
	for _, namespace := range r.namespaceState.earlier {
		again, err := c.begin(ctx, request, live)
		if err != nil {
			return nil, err
		}
		again.namespaceState = namespaceState{given: namespace}
		other, err := again.finish()
		if err != nil {
			return nil, err
		}
		if other.gravity() > result.gravity() {
			result = other
		}
	}
	return result, nil
}

// finish takes a request that has begun through the mutators and the validators.
func (r *run) finish() (*Result, error) {
	r.result.Operation = r.request.Operation
	r.result.Outcome = webhooks.OutcomeUnmatched
	var err error
	if !r.request.Stored {
		err = r.admit()
	}
	if err == nil {
		err = r.validate()
	}
	if err := cmp.Or(r.ctx.Err(), err); err != nil {
		return nil, err
	}
	return &r.result, nil
}

// writesObject reports whether the request is one that the object's own kind has rules for.
func (r *run) writesObject() bool {
	return r.object != nil && r.refusal == nil && r.subresource == "" && r.request.Operation != admissionv1.Connect
}

func (r *run) creates() bool { return r.writesObject() && r.old == nil }

// admit does all that comes before the validators.
func (r *run) admit() error {
	if r.creates() {
		clearServerFields(r.object.editMetadata())
		builtin.Admit(r.object.edit())
	}
	sent := r.object.json()
	r.result.Sent = r.objectForResult()
	r.result.Object = r.result.Sent
	if err := r.mutate(); err != nil {
		return err
	}
	if !bytes.Equal(r.object.json(), sent) {
		r.result.Object = r.objectForResult()
		if r.result.Status == nil {
			r.result.Outcome = webhooks.OutcomePatched
		}
	}
	if r.result.Status != nil || !r.writesObject() {
		return nil
	}
	return r.prepare()
}

// clearServerFields takes away what a creation cannot set, as in an object that was exported from a cluster.
func clearServerFields(metadata metav1.Object) {
	metadata.SetUID("")
	metadata.SetResourceVersion("")
	metadata.SetSelfLink("")
	metadata.SetCreationTimestamp(metav1.Time{})
	metadata.SetDeletionTimestamp(nil)
	metadata.SetDeletionGracePeriodSeconds(nil)
}

func (r *run) objectForResult() *unstructured.Unstructured {
	if r.object == nil || !r.request.MetadataOnly {
		return r.object.unstructured()
	}
	metadata, _ := r.object.metadata()
	head := &unstructured.Unstructured{}
	head.SetGroupVersionKind(r.object.kind)
	head.SetNamespace(metadata.GetNamespace())
	head.SetName(metadata.GetName())
	head.SetLabels(metadata.GetLabels())
	head.SetAnnotations(metadata.GetAnnotations())
	return head
}

func (r *run) takingPart(entries []*entry) []*entry {
	if r.request.Paths == nil {
		return entries
	}
	isLeftOut := func(e *entry) bool { return !slices.Contains(r.request.Paths, e.path) }
	return slices.DeleteFunc(slices.Clone(entries), isLeftOut)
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

func (r *run) mutate() error {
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

// validate screens every path before it calls any, and then calls them all.
func (r *run) validate() error {
	entries := r.takingPart(r.cluster.validating)
	paths := make([]Path, len(entries))
	views := make([]*view, len(entries))
	stoppedByMutator := r.result.Status != nil
	for i, e := range entries {
		if stoppedByMutator {
			paths[i] = Path{Path: e.path, SkippedBy: ByEarlierPath}
			continue
		}
		var err error
		paths[i], views[i], err = r.screen(e)
		if err != nil {
			return err
		}
	}
	stoppedByCondition := r.result.Status != nil
	for i, e := range entries {
		switch {
		case views[i] == nil:
		case stoppedByCondition && !r.cluster.options.ReportAll:
			paths[i].SkippedBy = ByEarlierPath
		default:
			paths[i], _ = r.call(e, views[i])
		}
	}
	r.result.Paths = append(r.result.Paths, paths...)
	return nil
}

// end records the first denial, or else the first failure. Of validating paths, a
// cluster reports whichever answers first.
func (r *run) end(outcome webhooks.Outcome, status *apierrors.StatusError) {
	if r.result.Status == nil || r.result.Outcome == webhooks.OutcomeFailed && outcome == webhooks.OutcomeDenied {
		r.result.Outcome = outcome
		r.result.Status = &status.ErrStatus
	}
}

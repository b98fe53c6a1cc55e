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
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// Send returns what the cluster would do with request. An error means that it cannot
// tell, as for a kind that needs its CRD, or that the API server itself would refuse the
// object. An object that no path would be called for is never an error, unless no
// cluster serves its apiVersion.
func (c *Cluster) Send(ctx context.Context, request Request) (*Result, error) {
	r, err := c.begin(ctx, request)
	if err != nil {
		return nil, err
	}
	r.result.Outcome = webhooks.OutcomeUnmatched
	if !request.Stored {
		err = r.admit()
	}
	if err == nil {
		err = r.validate()
	}
	if err := cmp.Or(ctx.Err(), err); err != nil {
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
		metadata := r.object.editMetadata()
		metadata.SetUID("")
		metadata.SetCreationTimestamp(metav1.Time{})
		metadata.SetDeletionTimestamp(nil)
		metadata.SetDeletionGracePeriodSeconds(nil)
		builtin.Admit(r.object.edit())
	}
	sent := r.object.json()
	r.result.Sent = r.object.unstructured()
	r.result.Object = r.result.Sent
	if err := r.mutate(); err != nil {
		return err
	}
	if !bytes.Equal(r.object.json(), sent) {
		r.result.Object = r.object.unstructured()
		if r.result.Status == nil {
			r.result.Outcome = webhooks.OutcomePatched
		}
	}
	if r.result.Status != nil || !r.writesObject() {
		return nil
	}
	return r.prepare()
}

func (r *run) takingPart(entries []*entry) []*entry {
	if r.request.Paths == nil {
		return entries
	}
	return slices.DeleteFunc(slices.Clone(entries), func(e *entry) bool { return !slices.Contains(r.request.Paths, e.path) })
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
	if err != nil || view == nil || secondRound && !slices.Contains(again.due, e) {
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

// prepare does what the API server does between the mutators and the validators.
func (r *run) prepare() error {
	metadata := r.object.editMetadata()
	if r.creates() {
		if metadata.GetName() == "" && metadata.GetGenerateName() != "" {
			metadata.SetName(names.SimpleNameGenerator.GenerateName(metadata.GetGenerateName()))
		}
		metadata.SetUID(uuid.NewUUID())
		metadata.SetCreationTimestamp(metav1.Now())
	} else {
		stored, _ := r.old.metadata()
		metadata.SetUID(cmp.Or(metadata.GetUID(), stored.GetUID()))
		metadata.SetCreationTimestamp(stored.GetCreationTimestamp())
		metadata.SetGeneration(stored.GetGeneration())
	}
	switch {
	case r.object.schema != nil:
		return r.prepareCustom()
	case r.creates():
		builtin.PrepareCreate(r.object.edit(), r.request.User)
	default:
		builtin.PrepareUpdate(r.object.edit(), r.old.value)
	}
	return nil
}

func (r *run) prepareCustom() error {
	value, old := r.object.edit().(*unstructured.Unstructured), r.old.unstructured()
	r.object.schema.Prepare(value, old)
	if err := r.object.schema.Validate(r.ctx, value, old); err != nil {
		r.refusal = refused(errors.New(webhooks.ErrorText(err)))
	}
	if slices.ContainsFunc(r.result.Paths, func(p Path) bool { return p.SkippedBy == "" }) {
		return r.refusal
	}
	return nil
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

package workload

import (
	"context"
	"slices"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/perreview"
)

// Mutate adds fn to the chain at path, for Pods and for pods/ephemeralcontainers. fn edits r.New,
// which is the metadata and the spec of a Pod. No template is edited, so a workload stays as it
// was applied. [Validate] calls fn too, as a dry run, to judge a template as its Pods will be.
//
// # A new Pod
//
// A new Pod gets all the edits. A mirror Pod from a node is left alone, since it runs as it is.
//
// A controller that loses sight of its Pod makes others without end. So on a Pod that has a controller,
// these are put back: the owners, the finalizers, the annotations with a Job's index and its failures,
// and a DaemonSet's node. fn may add labels to such a Pod. If it changes or removes one, which a selector
// may use, the Pod is denied, and the denial says what the template has to have. That is
// so under [webhooks.WarnOnly] too, whose edits count.
//
// A Pod does not show its controller's selector. If a selector rules out a label that fn adds, as with
// DoesNotExist, only [Validate] can deny the workload, and a stored one makes Pods without end.
//
// # An update
//
// fn is called only for an update that changes an image or adds an ephemeral container, and only the edits
// to that image or that container count. Of those, what an ephemeral container cannot have is
// dropped: resources, ports, probes, a lifecycle, a restart policy, and mounts of a subPath or of a volume that the
// Pod lacks. If fn removes or renames the container, the update is denied. An edit of a label is dropped with a warning.
//
// remove takes fn out of the chain. Mutate panics on a mistake, as [webhooks.Mutate] does.
func Mutate(wh *webhooks.WebHook, path string, fn func(context.Context, *webhooks.Request[corev1.PodTemplateSpec]) error) (remove func()) {
	if fn == nil {
		panic("workload: the mutator for " + path + " is nil; pass a function")
	}
	edit := onPods(func(ctx context.Context, r *request) error {
		switch {
		case isMirrorPod(r):
			return nil
		case r.Old != nil:
			return editUpdate(ctx, r, fn)
		default:
			return editNewPod(ctx, r, fn)
		}
	})
	// The first route panics on a mistake, before fn is listed for dry runs.
	removeForPods := webhooks.Mutate(wh, podRoute(path, "pods", admissionv1.Create, admissionv1.Update), edit)
	unlist := mutatorsOf(wh).add(path, fn)
	removeForDebugging := webhooks.Mutate(wh, podRoute(path, "pods/ephemeralcontainers", admissionv1.Update), edit)
	return removeAll(unlist, removeForPods, removeForDebugging)
}

// isMirrorPod also goes by the requester, since anyone can set an annotation.
func isMirrorPod(r *request) bool {
	_, marked := r.New.Annotations[corev1.MirrorPodAnnotationKey]
	return marked && slices.Contains(r.UserInfo.Groups, "system:nodes")
}

// An arrival has the ties that a Pod had before a review's first mutator. A later
// mutator may change what an earlier one added.
type arrival struct {
	once sync.Once
	ties ties
}

type arrivalKey struct{}

func editNewPod(ctx context.Context, r *request, fn rule) error {
	arrived := perreview.Value[arrival](ctx, arrivalKey{})
	arrived.once.Do(func() { arrived.ties = tiesOf(r) })
	if err := fn(ctx, r); err != nil || r.New == nil {
		return err
	}
	arrived.ties.restore(r.New)
	return arrived.ties.checkLabels(r.New)
}

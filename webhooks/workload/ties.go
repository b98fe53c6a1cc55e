package workload

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// ties are what a controller knows its Pod by. They are empty for a Pod that has no controller.
type ties struct {
	labels      map[string]string
	annotations map[string]string
	owners      []metav1.OwnerReference
	finalizers  []string
	node        *placement // only for a DaemonSet's Pod
}

func tiesOf(r *request) ties {
	owner := metav1.GetControllerOfNoCopy(&r.New.ObjectMeta)
	if owner == nil {
		return ties{}
	}
	t := ties{labels: maps.Clone(r.New.Labels), finalizers: slices.Clone(r.New.Finalizers)}
	for _, reference := range r.New.OwnerReferences {
		t.owners = append(t.owners, *reference.DeepCopy())
	}
	// A made-up owner must not get a Pod a node of its choice.
	if !isCreatedByController(r.AdmissionRequest) {
		return t
	}
	switch owner.Kind {
	case jobController.kind:
		t.annotations = maps.Clone(r.New.Annotations)
		maps.DeleteFunc(t.annotations, func(key, _ string) bool { return !isReadByJobs(key) })
	case daemonSetController.kind:
		t.node = placementOf(&r.New.Spec)
	}
	return t
}

func isReadByJobs(annotation string) bool {
	return annotation == batchv1.JobCompletionIndexAnnotation ||
		annotation == batchv1.JobIndexFailureCountAnnotation ||
		annotation == batchv1.JobIndexIgnoredFailureCountAnnotation
}

// restore puts back all but the labels. It keeps what a mutator added.
func (t ties) restore(pod *corev1.PodTemplateSpec) {
	indexes := map[types.UID]int{}
	for i, owner := range pod.OwnerReferences {
		indexes[owner.UID] = i
	}
	for _, owner := range t.owners {
		switch i, kept := indexes[owner.UID]; {
		case !kept:
			pod.OwnerReferences = append(pod.OwnerReferences, *owner.DeepCopy())
		case !reflect.DeepEqual(pod.OwnerReferences[i], owner):
			pod.OwnerReferences[i] = *owner.DeepCopy()
		}
	}
	finalizers := sets.New(pod.Finalizers...)
	for _, finalizer := range t.finalizers {
		if !finalizers.Has(finalizer) {
			pod.Finalizers = append(pod.Finalizers, finalizer)
		}
	}
	for key, value := range t.annotations {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, value)
	}
	if t.node != nil {
		t.node.restore(&pod.Spec)
	}
}

// checkLabels denies each label that was changed or removed.
func (t ties) checkLabels(pod *corev1.PodTemplateSpec) error {
	const why = "and the Pod's controller may select by it"
	var errs field.ErrorList
	for key, value := range t.labels {
		edited, kept := pod.Labels[key]
		if kept && edited == value {
			continue
		}
		advice := "the template must not have this label: the webhook removes it, " + why
		if kept {
			advice = fmt.Sprintf("the template has to have %q: the webhook sets this label, %s", edited, why)
		}
		errs = append(errs, field.Invalid(field.NewPath("metadata", "labels").Key(key), value, advice))
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Field, b.Field) })
	return errs.ToAggregate()
}

// checkSelector denies a workload whose selector rules out a label that its Pods will get.
// Its controller would take none of them for its own. A Pod's review cannot tell that.
func checkSelector(r *request, edited map[string]string) error {
	var workload struct {
		Spec struct {
			Selector struct {
				MatchExpressions []metav1.LabelSelectorRequirement `json:"matchExpressions"`
			} `json:"selector"`
		} `json:"spec"`
	}
	_ = codec.Unmarshal(r.Object.Raw, &workload) // a ReplicationController's selector has another form, and no expressions
	var errs field.ErrorList
	for _, e := range workload.Spec.Selector.MatchExpressions {
		selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{e}})
		if err == nil && !selector.Matches(labels.Set(edited)) {
			const advice = "the webhook adds this label to each Pod, which the selector would then leave out: change the selector"
			errs = append(errs, field.Invalid(field.NewPath("metadata", "labels").Key(e.Key), edited[e.Key], advice))
		}
	}
	return errs.ToAggregate()
}

// A placement is where the DaemonSet controller reads a Pod's node: in nodeName, or else in
// the first requirement on a node's name.
type placement struct {
	nodeName string
	required string // empty in a template
}

func placementOf(spec *corev1.PodSpec) *placement {
	p := &placement{nodeName: spec.NodeName}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return p
	}
	selector := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if selector == nil || len(selector.NodeSelectorTerms) != 1 {
		return p
	}
	if fields := selector.NodeSelectorTerms[0].MatchFields; len(fields) == 1 && isOnOneNode(fields[0]) {
		p.required = fields[0].Values[0]
	}
	return p
}

func isOnOneNode(r corev1.NodeSelectorRequirement) bool {
	return r.Key == metav1.ObjectNameField && r.Operator == corev1.NodeSelectorOpIn && len(r.Values) == 1
}

// restore has every term require the node, since a Pod may go wherever any one term allows.
func (p *placement) restore(spec *corev1.PodSpec) {
	spec.NodeName = p.nodeName
	if p.required == "" {
		return
	}
	spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
	spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
	selector := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	*selector = cmp.Or(*selector, &corev1.NodeSelector{})
	if len((*selector).NodeSelectorTerms) == 0 {
		(*selector).NodeSelectorTerms = make([]corev1.NodeSelectorTerm, 1)
	}
	for i := range (*selector).NodeSelectorTerms {
		term := &(*selector).NodeSelectorTerms[i]
		if len(term.MatchFields) > 0 && isOnOneNode(term.MatchFields[0]) && term.MatchFields[0].Values[0] == p.required {
			continue
		}
		onNode := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{p.required}}
		term.MatchFields = slices.Insert(term.MatchFields, 0, onNode)
	}
}

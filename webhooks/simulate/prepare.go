package simulate

import (
	"cmp"
	"slices"

	"github.com/pkg/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/storage/names"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// prepare does what the API server does between the mutators and the validators.
func (r *run) prepare() error {
	r.fillMetadata()
	err := r.checkMetadata()
	value := r.object.edit()
	switch {
	case r.object.schema != nil:
		object := value.(*unstructured.Unstructured)
		old := r.old.unstructured()
		r.object.schema.Prepare(object, old)
		if err == nil {
			err = r.object.schema.Validate(r.ctx, object, old)
		}
	case r.creates():
		builtin.PrepareCreate(value, r.request.User)
	default:
		builtin.PrepareUpdate(value, r.old.value)
	}
	if err == nil {
		return nil
	}
	r.refusal = refused(errors.New(webhooks.ErrorText(err)))
	// Unless a mutator has seen the object, the refusal counts only once a validator would.
	mutatorWasCalled := slices.ContainsFunc(r.result.Paths, func(p Path) bool { return p.SkippedBy == "" })
	if mutatorWasCalled {
		return r.refusal
	}
	return nil
}

// fillMetadata sets the fields that belong to the API server.
func (r *run) fillMetadata() {
	metadata := r.object.editMetadata()
	if r.old != nil {
		stored, _ := r.old.metadata()
		metadata.SetUID(cmp.Or(metadata.GetUID(), stored.GetUID()))
		metadata.SetCreationTimestamp(stored.GetCreationTimestamp())
		metadata.SetGeneration(stored.GetGeneration())
		return
	}
	if metadata.GetName() == "" && metadata.GetGenerateName() != "" {
		metadata.SetName(names.SimpleNameGenerator.GenerateName(metadata.GetGenerateName()))
	}
	metadata.SetUID(uuid.NewUUID())
	metadata.SetCreationTimestamp(metav1.Now())
}

// checkMetadata applies the rules that are the same for every kind. A mutator can break them too.
func (r *run) checkMetadata() error {
	metadata, _ := r.object.metadata()
	path := field.NewPath("metadata")
	faults := slices.Concat(
		metavalidation.ValidateLabels(metadata.GetLabels(), path.Child("labels")),
		apivalidation.ValidateAnnotations(metadata.GetAnnotations(), path.Child("annotations")))
	if r.namespace == "" {
		return faults.ToAggregate()
	}
	for _, problem := range apivalidation.ValidateNamespaceName(r.namespace, false) {
		faults = append(faults, field.Invalid(path.Child("namespace"), r.namespace, problem))
	}
	if namespace := metadata.GetNamespace(); namespace != "" && namespace != r.namespace {
		faults = append(faults, field.Invalid(path.Child("namespace"), namespace, "a patch may not change it"))
	}
	return faults.ToAggregate()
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

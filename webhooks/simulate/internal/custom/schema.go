package custom

import (
	"context"
	"maps"

	"github.com/pkg/errors"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel/model"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/equality"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/common"
)

// A Schema is one version of a CRD. It is safe for concurrent use.
//
// The API server's strategy for custom resources does the work of Prepare and Validate,
// but its package would link etcd's client and gRPC into every program.
type Schema struct {
	structure *structural.Structural
	values    validation.SchemaValidator
	rules     *cel.Validator // nil if the schema has no x-kubernetes-validations
	// hasStatus says that the status is a subresource, so a write of the object cannot set it.
	hasStatus bool
}

// compile returns the Schema of version. A version without one keeps every field.
func compile(version apiextensionsv1.CustomResourceDefinitionVersion) (*Schema, error) {
	written := &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
		written = version.Schema.OpenAPIV3Schema
	}
	var props apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(written, &props, nil)
	if err != nil {
		return nil, err
	}
	structure, err := structural.NewStructural(&props)
	if err != nil {
		return nil, err
	}
	if faults := structural.ValidateStructural(field.NewPath("openAPIV3Schema"), structure); len(faults) > 0 {
		return nil, errors.Wrap(faults.ToAggregate(), "the schema is not structural")
	}
	if err := defaulting.PruneDefaults(structure); err != nil {
		return nil, err
	}
	values, _, err := validation.NewSchemaValidator(&props)
	if err != nil {
		return nil, err
	}
	return &Schema{
		structure: structure,
		values:    values,
		rules:     cel.NewValidator(structure, true, celconfig.PerCallLimit),
		hasStatus: version.Subresources != nil && version.Subresources.Status != nil,
	}, nil
}

// Prune removes the fields that the schema does not have, and returns their paths.
// It also removes each null that the schema does not allow.
func (s *Schema) Prune(object *unstructured.Unstructured) (unknown []string, err error) {
	tracking := structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	unknown = pruning.PruneWithOptions(object.Object, s.structure, true, tracking)
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s.structure)

	options := objectmeta.CoerceOptions{ReturnUnknownFieldPaths: true}
	fault, inMetadata := objectmeta.CoerceWithOptions(nil, object.Object, s.structure, true, options)
	if fault != nil {
		return nil, fault
	}
	return append(unknown, inMetadata...), nil
}

// Default fills in the schema's defaults.
func (s *Schema) Default(object *unstructured.Unstructured) {
	defaulting.Default(object.Object, s.structure)
}

// Prepare does what the API server does between the mutators and the validators.
// On CREATE, old is nil.
func (s *Schema) Prepare(object, old *unstructured.Unstructured) {
	if s.hasStatus {
		delete(object.Object, "status")
	}
	if old == nil {
		object.SetGeneration(1)
		return
	}
	if status, had := old.Object["status"]; had && s.hasStatus {
		object.Object["status"] = status
	}
	if !equality.Semantic.DeepEqual(withoutMetadata(object), withoutMetadata(old)) {
		object.SetGeneration(old.GetGeneration() + 1)
	}
}

func withoutMetadata(object *unstructured.Unstructured) map[string]any {
	content := maps.Clone(object.Object)
	delete(content, "metadata")
	return content
}

// Validate returns what the schema and its rules find wrong with object. On CREATE,
// old is nil. On UPDATE, a value that was wrong before may stay as it is.
func (s *Schema) Validate(ctx context.Context, object, old *unstructured.Unstructured) error {
	var faults field.ErrorList
	var oldContent any
	var ruleOptions []cel.Option
	if old == nil {
		faults = validation.ValidateCustomResource(nil, object.Object, s.values)
		faults = append(faults, nameFaults(object.GetName())...)
	} else {
		pair := common.NewCorrelatedObject(object.Object, old.Object, &model.Structural{Structural: s.structure})
		ratchet := validation.WithRatcheting(pair)
		faults = validation.ValidateCustomResourceUpdate(nil, object.Object, old.Object, s.values, ratchet)
		oldContent = old.Object
		ruleOptions = append(ruleOptions, cel.WithRatcheting(pair))
	}
	metadata := field.NewPath("metadata")
	owners := object.GetOwnerReferences()
	faults = append(faults, apivalidation.ValidateOwnerReferences(owners, metadata.Child("ownerReferences"))...)
	faults = append(faults, apivalidation.ValidateFinalizers(object.GetFinalizers(), metadata.Child("finalizers"))...)
	if old == nil || len(listtype.ValidateListSetsAndMaps(nil, s.structure, old.Object)) == 0 {
		faults = append(faults, listtype.ValidateListSetsAndMaps(nil, s.structure, object.Object)...)
	}
	// The rules rely on the types and the sizes that the schema promises.
	if len(faults) == 0 && s.rules != nil {
		const budget = celconfig.RuntimeCELCostBudget
		faults, _ = s.rules.Validate(ctx, nil, s.structure, object.Object, oldContent, budget, ruleOptions...)
	}
	return faults.ToAggregate()
}

// nameFaults passes an empty name, since a test need not name its objects.
func nameFaults(name string) (faults field.ErrorList) {
	if name == "" {
		return nil
	}
	for _, problem := range apivalidation.NameIsDNSSubdomain(name, false) {
		faults = append(faults, field.Invalid(field.NewPath("metadata", "name"), name, problem))
	}
	return faults
}

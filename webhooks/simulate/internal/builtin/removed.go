package builtin

import (
	"slices"
	"strings"

	"github.com/pkg/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// oldestCluster is the minor release of the oldest Kubernetes that counts as a cluster.
const oldestCluster = 30

// CheckServable returns an error if no cluster could serve kind. A kind or a version
// that is only unknown passes, as a newer cluster or a CRD may have it.
func CheckServable(kind schema.GroupVersionKind) error {
	if resource, isBuiltIn := Resources()[kind.GroupKind()]; isBuiltIn {
		if isRemoved(kind, resource) {
			return errors.Errorf("clusters no longer serve %s in %.128s", kind.Kind, kind.GroupVersion())
		}
		return nil
	}
	if len(validation.IsDNS1035Label(strings.ToLower(kind.Kind))) > 0 {
		return errors.Errorf("the kind %.64q is not made of ASCII letters, digits and dashes", kind.Kind)
	}
	var groupExists, versionExists, versionServed bool
	var namesakes []string
	for other, resource := range Resources() {
		if strings.EqualFold(other.Kind, kind.Kind) && other.Group != "extensions" {
			namesakes = append(namesakes, other.String())
		}
		if other.Group != kind.Group {
			continue
		}
		groupExists = true
		if slices.Contains(resource.Versions, kind.Version) {
			versionExists = true
			versionServed = versionServed || !isRemoved(other.WithVersion(kind.Version), resource)
		}
	}
	hasDot := strings.Contains(kind.Group, ".")
	switch {
	case !groupExists && !hasDot:
		return errors.Errorf("no cluster serves the apiVersion %.128q: its group is not built in, "+
			"and the group of a CRD has a dot", kind.GroupVersion())
	case versionExists && !versionServed && !hasDot:
		return errors.Errorf("clusters no longer serve %s", kind.GroupVersion())
	case groupExists && namesakes != nil && GoType(kind) == nil:
		return errors.Errorf("no cluster serves %s in %.128s: the built-in kind is %s",
			kind.Kind, kind.GroupVersion(), slices.Min(namesakes))
	}
	return nil
}

func isRemoved(kind schema.GroupVersionKind, resource Resource) bool {
	goType := GoType(kind)
	if goType == nil {
		// The libraries drop an alpha or a beta long after its stable version has replaced it.
		stable, _, _ := strings.Cut(kind.Version, "alpha")
		stable, _, _ = strings.Cut(stable, "beta")
		return stable != kind.Version && slices.Contains(resource.Versions, stable)
	}
	lifecycle, hasEnd := newObject(goType).(interface{ APILifecycleRemoved() (major, minor int) })
	if !hasEnd {
		return false
	}
	_, minor := lifecycle.APILifecycleRemoved()
	return minor <= oldestCluster
}

package builtin

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// An apiService stands in for the type in k8s.io/kube-aggregator, a module that every
// user would have to keep in step for the sake of this one kind.
type apiService struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		Service               *apiServiceReference `json:"service,omitempty"`
		Group                 string               `json:"group,omitempty"`
		Version               string               `json:"version,omitempty"`
		InsecureSkipTLSVerify bool                 `json:"insecureSkipTLSVerify,omitempty"`
		CABundle              []byte               `json:"caBundle,omitempty"`
		GroupPriorityMinimum  int32                `json:"groupPriorityMinimum"`
		VersionPriority       int32                `json:"versionPriority"`
	} `json:"spec"`
	Status struct {
		Conditions []apiServiceCondition `json:"conditions,omitempty"`
	} `json:"status"`
}

type apiServiceReference struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Port      int32  `json:"port,omitempty"`
}

type apiServiceCondition struct {
	Type               string      `json:"type"`
	Status             string      `json:"status"`
	LastTransitionTime metav1.Time `json:"lastTransitionTime"`
	Reason             string      `json:"reason,omitempty"`
	Message            string      `json:"message,omitempty"`
}

func (s *apiService) DeepCopyObject() runtime.Object {
	copied := *s
	copied.ObjectMeta = *s.DeepCopy()
	if s.Spec.Service != nil {
		copied.Spec.Service = new(*s.Spec.Service)
	}
	copied.Spec.CABundle = slices.Clone(s.Spec.CABundle)
	copied.Status.Conditions = slices.Clone(s.Status.Conditions)
	return &copied
}

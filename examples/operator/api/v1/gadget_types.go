package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GadgetSpec is what a user asks of a Gadget.
type GadgetSpec struct {
	// Owner is whoever creates the Gadget, unless it is set. It cannot change.
	Owner string `json:"owner,omitempty"`
	// Locked keeps the Gadget from being deleted.
	Locked bool `json:"locked,omitempty"`
}

// +kubebuilder:object:root=true

// Gadget belongs to one user.
type Gadget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              GadgetSpec `json:"spec,omitempty"`
}

// +kubebuilder:object:root=true

// GadgetList is a list of Gadgets.
type GadgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Gadget `json:"items"`
}

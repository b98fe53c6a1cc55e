package webhooks

import (
	"cmp"
	"crypto/sha256"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
)

// OnlyRemovesFinalizers reports whether this update takes finalizers off the
// object and changes nothing else. A validator that allows such updates lets an
// object go that would no longer pass.
//
// Fields of T may be spelled anew, as a typed client does: "90m" as "1h30m0s", or
// an absent struct as {}. Fields that T lacks must be equal as JSON, so use the
// controller's own type for T. Inside a type with its own UnmarshalJSON no member may
// disappear, since nothing shows which members that type knows.
func (r *Request[T]) OnlyRemovesFinalizers() bool {
	objectType := cmp.Or(r.scope.objectType, codec.TypeFor[T]())
	return onlyRemovesFinalizers(objectType, r.AdmissionRequest, r.scope.notes)
}

// A comparison is of two objects through a type. It can take a while, and every
// handler of a chain may ask for it.
type comparison struct {
	through      *codec.Type
	old, updated [sha256.Size]byte
}

func onlyRemovesFinalizers(t *codec.Type, r *admissionv1.AdmissionRequest, n *notes) bool {
	if r.Operation != admissionv1.Update {
		return false
	}
	had, has := finalizersOf(r.OldObject.Raw), finalizersOf(r.Object.Raw)
	if len(has) >= len(had) || !sets.New(had...).HasAll(has...) {
		return false
	}
	c := comparison{through: t, old: sha256.Sum256(r.OldObject.Raw), updated: sha256.Sum256(r.Object.Raw)}
	return n.remember(c, func() bool {
		// The API server keeps all of these but the finalizers, even if a client leaves them out.
		return t.Same(r.OldObject.Raw, r.Object.Raw, "finalizers", "managedFields", "resourceVersion", "uid", "generation",
			"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds")
	})
}

func finalizersOf(raw []byte) []string {
	var object struct {
		Metadata struct {
			Finalizers []string `json:"finalizers"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(raw, &object) // the API server has checked the metadata
	return object.Metadata.Finalizers
}

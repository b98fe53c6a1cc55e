package simulate

import (
	"cmp"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks/internal/wire"
)

// A Request is one write. Send changes nothing in it.
type Request struct {
	// Operation follows from the objects if it is empty: CREATE with only Object,
	// DELETE with only OldObject, and UPDATE with both.
	Operation admissionv1.Operation
	// An object is a k8s.io/api type, anything else that encodes to JSON with an
	// apiVersion and a kind, or that JSON as a string or a []byte.
	Object, OldObject any
	// User is "test-user", in the group system:authenticated, if it has no name.
	User   authenticationv1.UserInfo
	DryRun bool
	// Namespace is for a namespaced object that names none. Empty means [Options.Namespace].
	Namespace string
	// Apply treats Object as kubectl apply does, so a field that is null counts as absent.
	// If [Options.Objects] has an object of its name, the request is an UPDATE, to the two
	// merged. An object there with no uid is taken for an earlier manifest, which the
	// mutators have edited since. A field that Object leaves out is removed if that manifest had it, or
	// for an object with a uid, its annotation last-applied-configuration. Leave OldObject nil.
	Apply bool

	// Resource follows from the object's kind if it is empty. A subresource needs
	// it, as in "pods/exec", and also Name if the object has no metadata.
	Resource schema.GroupVersionResource
	Name     string

	// Stored says that the objects come from a cluster, which has defaulted and mutated
	// them already. They go to the validators as they are, and the Result has no objects.
	Stored bool

	cliRequest //nolint:unused // clionly.Of reaches it
}

func operationOf(request Request) (admissionv1.Operation, error) {
	var implied admissionv1.Operation
	switch {
	case request.Object != nil && request.OldObject != nil:
		implied = admissionv1.Update
	case request.Object != nil && request.Operation == admissionv1.Connect:
		implied = admissionv1.Connect
	case request.Object != nil:
		implied = admissionv1.Create
	case request.OldObject != nil:
		implied = admissionv1.Delete
	}
	op := cmp.Or(request.Operation, implied)
	if op != implied || !wire.IsOperation(op) {
		return "", errors.Errorf("the operation %q does not go with these objects: "+
			"CREATE and CONNECT take Object, DELETE takes OldObject, and UPDATE both", op)
	}
	return op, nil
}

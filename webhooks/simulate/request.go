package simulate

import (
	"cmp"
	"encoding/base64"
	"maps"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/standin"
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
	// Namespace is for a namespaced object that names none. Empty means "default".
	Namespace string

	// Resource follows from the object's kind if it is empty. A subresource needs
	// it, as in "pods/exec", and also Name if the object has no metadata.
	Resource schema.GroupVersionResource
	Name     string

	// Paths, if set, are the only ones that take part.
	Paths []string
}

// begin prepares request as the API server would. The run has no resource if
// nothing says what that is.
func (c *Cluster) begin(request Request) (r *run, err error) {
	r = &run{cluster: c, request: request}
	if r.object, err = c.read(request.Object); err != nil {
		return nil, err
	}
	if r.old, err = c.read(request.OldObject); err != nil {
		return nil, errors.Wrap(err, "the old object")
	}
	subject := cmp.Or(r.object, r.old)
	if r.request.Operation, err = r.operation(); err != nil {
		return nil, err
	}
	r.kind, r.resource = subject.GroupVersionKind(), request.Resource
	r.resource.Resource, r.subresource, _ = strings.Cut(r.resource.Resource, "/")
	if r.resource.Empty() {
		if r.known = c.kinds[r.kind.GroupKind()]; r.known != nil {
			r.resource = r.kind.GroupVersion().WithResource(r.known.resource)
			if !r.known.serves(r.kind.Version) {
				return nil, errors.Errorf("%.128s is not served in version %.64q, only in %q", r.kind.GroupKind(), r.kind.Version, r.known.versions)
			}
		}
	} else {
		r.known = c.kinds.withResource(r.resource.GroupResource())
	}

	if r.known == nil || r.known.versions == nil && !request.Resource.Empty() {
		r.namespace = cmp.Or(subject.GetNamespace(), request.Namespace)
	} else if r.known.namespaced {
		r.namespace = cmp.Or(subject.GetNamespace(), request.Namespace, metav1.NamespaceDefault)
	}
	for _, o := range []*unstructured.Unstructured{r.object, r.old} {
		if o != nil && r.request.Operation != admissionv1.Connect {
			o.SetNamespace(r.namespace)
		}
	}
	return r, nil
}

func (r *run) operation() (admissionv1.Operation, error) {
	var implied admissionv1.Operation
	switch {
	case r.object != nil && r.old != nil:
		implied = admissionv1.Update
	case r.object != nil:
		implied = admissionv1.Create
	case r.old != nil:
		implied = admissionv1.Delete
	}
	op := cmp.Or(r.request.Operation, implied)
	if !wire.IsOperation(op) || op != implied && (op != admissionv1.Connect || implied != admissionv1.Create) {
		return "", errors.Errorf("the operation %q does not go with these objects: CREATE and CONNECT take Object, DELETE takes OldObject, and UPDATE both", op)
	}
	return op, nil
}

// read returns a copy of object as the API server would hold it, or nil.
func (c *Cluster) read(object any) (*unstructured.Unstructured, error) {
	if object == nil {
		return nil, nil
	}
	raw, u, err := standin.Read(object, decode)
	if err != nil {
		return nil, err
	}
	if err := c.checkFit(u.GroupVersionKind(), raw); err != nil {
		return nil, errors.Wrap(err, "the API server could not read the object")
	}
	normalize(u)
	return u, nil
}

func decode(raw []byte) (map[string]any, error) {
	object, err := codec.TypeFor[map[string]any]().Decode(raw)
	if err != nil {
		return nil, err
	}
	return *object.(*map[string]any), nil
}

func (c *Cluster) checkFit(id schema.GroupVersionKind, raw []byte) error {
	_, err := codec.TypeOf(c.kinds[id.GroupKind()].goType(id.Version)).Decode(raw)
	return err
}

// normalize does the two things to an object without which a check would miss what is there.
func normalize(u *unstructured.Unstructured) {
	switch u.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Kind: "Namespace"}:
		if u.GetName() != "" {
			labels := map[string]string{}
			maps.Copy(labels, u.GetLabels())
			labels[corev1.LabelMetadataName] = u.GetName()
			u.SetLabels(labels)
		}
	case schema.GroupKind{Kind: "Secret"}:
		texts, _ := u.Object["stringData"].(map[string]any)
		data, _ := u.Object["data"].(map[string]any)
		for key, value := range texts {
			if data == nil {
				data = map[string]any{}
				u.Object["data"] = data
			}
			text, _ := value.(string) // or null
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		delete(u.Object, "stringData")
	}
}

// describe sets the attributes from the objects as they are now.
func (r *run) describe() {
	request := r.request
	name, namespace := cmp.Or(request.Name, cmp.Or(r.object, r.old).GetName()), r.namespace
	if r.resource.GroupResource() == corev1.Resource("namespaces") {
		namespace = name
	}
	if _, known, _ := r.cluster.namespaces.GetByKey(namespace); !known {
		r.cluster.addNamespace(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}})
	}
	who := &user.DefaultInfo{Name: request.User.Username, UID: request.User.UID, Groups: request.User.Groups, Extra: map[string][]string{}}
	if who.Name == "" {
		who.Name, who.Groups = "test-user", append(slices.Clip(who.Groups), user.AllAuthenticated)
	}
	for key, values := range request.User.Extra {
		who.Extra[key] = values
	}
	r.attributes = unaudited{admission.NewAttributesRecord(orNil(r.object), orNil(r.old), r.kind, namespace, name, r.resource, r.subresource,
		admission.Operation(request.Operation), optionsOf(request), request.DryRun, who)}
}

func orNil(u *unstructured.Unstructured) runtime.Object {
	if u == nil {
		return nil
	}
	return u
}

func optionsOf(r Request) runtime.Object {
	if r.Operation == admissionv1.Connect {
		return nil
	}
	kind := string(r.Operation[:1]) + strings.ToLower(string(r.Operation[1:])) + "Options"
	options := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "meta.k8s.io/v1", "kind": kind}}
	if r.DryRun {
		options.Object["dryRun"] = []any{metav1.DryRunAll}
	}
	return options
}

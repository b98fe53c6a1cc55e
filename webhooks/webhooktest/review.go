package webhooktest

import (
	"bytes"
	"cmp"
	"encoding/json"

	"github.com/pkg/errors"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/hookmux/hookmux/webhooks/internal/standin"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

// A Review is a request as the API server would send it. Its methods return
// changed copies, so one Review can be the base of many. A mistake in building
// it is reported when it is sent.
//
// An object is a k8s.io/api type, anything else that encodes to JSON with an
// apiVersion and a kind, or that JSON as a string or a []byte.
type Review struct {
	review   admissionv1.AdmissionReview
	captured []byte // sent as it is, until a method changes the review
	err      error
}

// Create returns a review of creating object.
func Create(object any) Review { return build(admissionv1.Create, "CreateOptions", object, nil) }

// Update returns a review of replacing old with updated.
func Update(old, updated any) Review { return build(admissionv1.Update, "UpdateOptions", updated, old) }

// Delete returns a review of deleting object.
func Delete(object any) Review { return build(admissionv1.Delete, "DeleteOptions", nil, object) }

// Connect returns a review of connecting to a subresource of target, as in
// Connect(pod, "exec", &corev1.PodExecOptions{...}).
func Connect(target any, subresource string, options any) Review {
	return build(admissionv1.Connect, "", options, nil).Subresource(target, subresource)
}

// Replay returns a captured AdmissionReview, v1 or v1beta1, to be sent byte for byte.
func Replay(body []byte) Review {
	text, err := userfile.DecodeText(body)
	if err != nil {
		return Review{err: err}
	}
	r := Review{captured: text}
	if err := utiljson.Unmarshal(r.captured, &r.review); err != nil {
		r.err = errors.Wrap(err, "read the captured review as JSON")
	} else if r.review.Request == nil {
		r.err = errors.New("the captured review has no request")
	}
	return r
}

// As sets who makes the request. By default it is "test-user".
func (r Review) As(user string, groups ...string) Review {
	return r.Edit(func(request *admissionv1.AdmissionRequest) {
		request.UserInfo = authenticationv1.UserInfo{Username: user, Groups: append([]string(nil), groups...)}
	})
}

// DryRun makes the request a dry run.
func (r Review) DryRun() Review {
	return r.Edit(func(request *admissionv1.AdmissionRequest) {
		request.DryRun = new(true)
		var options map[string]any
		if utiljson.Unmarshal(request.Options.Raw, &options) == nil && options != nil {
			options["dryRun"] = []string{metav1.DryRunAll}
			request.Options.Raw, _ = json.Marshal(options) // it was JSON
		}
	})
}

// Subresource directs the request at a subresource of parent, as in
// Update(oldScale, newScale).Subresource(deployment, "scale").
func (r Review) Subresource(parent any, name string) Review {
	target, err := encode(parent)
	r.err = cmp.Or(r.err, errors.Wrap(err, "the parent"))
	return r.Edit(func(request *admissionv1.AdmissionRequest) {
		request.Resource = target.resource()
		request.RequestResource = new(request.Resource)
		request.SubResource = name
		request.RequestSubResource = name
		request.Namespace = target.namespace
		request.Name = target.name
	})
}

// Resource names the resource, for a kind whose plural is irregular.
func (r Review) Resource(plural string) Review {
	return r.Edit(func(request *admissionv1.AdmissionRequest) {
		request.Resource.Resource = plural
		request.RequestResource = new(request.Resource)
	})
}

// Edit makes any other change to the request.
func (r Review) Edit(change func(*admissionv1.AdmissionRequest)) Review {
	if r.err == nil && r.review.Request != nil {
		r.review = *r.review.DeepCopy()
		r.captured = nil
		change(r.review.Request)
	}
	return r
}

// Body returns the review as an HTTP request body.
func (r Review) Body() ([]byte, error) {
	if r.err != nil || r.captured != nil {
		return append([]byte(nil), r.captured...), r.err
	}
	body, err := json.Marshal(r.review)
	return body, errors.Wrap(err, "encode the review")
}

func build(op admissionv1.Operation, optionsKind string, object, oldObject any) Review {
	request := &admissionv1.AdmissionRequest{
		UID: uuid.NewUUID(), Operation: op, DryRun: new(false),
		UserInfo: authenticationv1.UserInfo{Username: "test-user", Groups: []string{"system:authenticated"}},
	}
	if op == admissionv1.Update || op == admissionv1.Delete {
		old, err := encode(oldObject)
		if err != nil {
			return Review{err: errors.Wrap(err, "the old object")}
		}
		request.OldObject.Raw = old.raw
		old.describeIn(request)
	}
	if op != admissionv1.Delete {
		subject, err := encode(object)
		if err != nil {
			return Review{err: errors.Wrap(err, "the object")}
		}
		request.Object.Raw = subject.raw
		subject.describeIn(request)
	}
	if optionsKind != "" {
		request.Options.Raw = []byte(`{"kind":"` + optionsKind + `","apiVersion":"meta.k8s.io/v1"}`)
	}
	return Review{review: admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: "AdmissionReview"},
		Request:  request,
	}}
}

type encoded struct {
	raw             []byte
	kind            schema.GroupVersionKind
	namespace, name string
}

func encode(object any) (encoded, error) {
	o, err := standin.Read(object)
	if err != nil {
		return encoded{}, err
	}
	e := encoded{raw: bytes.Clone(o.JSON), kind: o.Kind, namespace: o.Metadata.Namespace, name: o.Metadata.Name}
	if e.kind.GroupKind() == (schema.GroupKind{Kind: "Namespace"}) {
		e.namespace = e.name
	}
	return e, nil
}

func (e encoded) resource() metav1.GroupVersionResource {
	return metav1.GroupVersionResource(e.kind.GroupVersion().WithResource(standin.Plural(e.kind.Kind)))
}

// describeIn makes e the object that request is about.
func (e encoded) describeIn(request *admissionv1.AdmissionRequest) {
	request.Kind = metav1.GroupVersionKind(e.kind)
	request.RequestKind = new(request.Kind)
	request.Resource = e.resource()
	request.RequestResource = new(request.Resource)
	request.Namespace = e.namespace
	request.Name = e.name
}

package controllerruntime

import (
	"context"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// A reviewContext serves admission.RequestFromContext and log.FromContext. It makes
// their values only when it is asked, since a logger can cost more than a review.
type reviewContext struct {
	context.Context
	request *admissionv1.AdmissionRequest
}

// Value tells the two keys, which are private, by a context that holds nothing else.
func (c *reviewContext) Value(key any) any {
	empty := context.Background()
	if request := admission.NewContextWithRequest(empty, admission.Request{AdmissionRequest: *c.request}).Value(key); request != nil {
		return request
	}
	if log.IntoContext(empty, logr.Discard()).Value(key) != nil {
		return log.IntoContext(empty, c.logger()).Value(key)
	}
	return c.Context.Value(key)
}

// logger has the name and the keys that controller-runtime's builder gives it, which
// dashboards may search for.
func (c *reviewContext) logger() logr.Logger {
	r := c.request
	return log.FromContext(c.Context).WithName("admission").WithValues(
		"webhookGroup", r.Kind.Group, "webhookKind", r.Kind.Kind, r.Kind.Kind, klog.KRef(r.Namespace, r.Name),
		"namespace", r.Namespace, "name", r.Name, "resource", r.Resource, "user", r.UserInfo.Username, "requestID", r.UID,
	)
}

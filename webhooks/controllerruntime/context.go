package controllerruntime

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// logging says how a handler's logger is made.
type logging struct {
	// base serves where the review's context has no logger.
	base      logr.Logger
	construct func(base logr.Logger, request *admission.Request) logr.Logger
}

func defaultLogging() logging { return logging{base: log.Log, construct: withUsualKeys} }

// withUsualKeys adds the keys that controller-runtime's builder does, which dashboards may search for.
func withUsualKeys(base logr.Logger, r *admission.Request) logr.Logger {
	return base.WithValues(
		"webhookGroup", r.Kind.Group, "webhookKind", r.Kind.Kind, r.Kind.Kind, klog.KRef(r.Namespace, r.Name),
		"namespace", r.Namespace, "name", r.Name, "resource", r.Resource, "user", r.UserInfo.Username,
		"requestID", r.UID,
	)
}

// A reviewContext serves admission.RequestFromContext and log.FromContext. It makes
// their values only when it is asked, since a logger can cost more than a review.
type reviewContext struct {
	context.Context
	request *admissionv1.AdmissionRequest
	logging *logging

	loggerOnce sync.Once
	logger     logr.Logger
}

// Value tells the two keys, which are private, by a context that holds nothing else.
func (c *reviewContext) Value(key any) any {
	empty := context.Background()
	withRequest := admission.NewContextWithRequest(empty, admission.Request{AdmissionRequest: *c.request})
	if request := withRequest.Value(key); request != nil {
		return request
	}
	if log.IntoContext(empty, logr.Discard()).Value(key) != nil {
		c.loggerOnce.Do(c.makeLogger)
		return log.IntoContext(empty, c.logger).Value(key)
	}
	return c.Context.Value(key)
}

func (c *reviewContext) makeLogger() {
	base, err := logr.FromContext(c.Context)
	if err != nil {
		base = c.logging.base
	}
	c.logger = c.logging.construct(base.WithName("admission"), &admission.Request{AdmissionRequest: *c.request})
}

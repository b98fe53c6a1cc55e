package standalone

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A connection is Run's own, so that closing it affects nobody else.
type connection struct {
	host    string
	typed   kubernetes.Interface
	dynamic dynamic.Interface
	close   func()
}

func connect(o *Options) (c *connection, err error) {
	config := o.RESTConfig
	if config == nil {
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, errors.Wrap(err, "find the cluster (outside one, set Options.RESTConfig and Options.URL)")
		}
	}
	config = rest.CopyConfig(config)
	config.Timeout = 0 // it would cut watches short
	if config.QPS == 0 {
		config.QPS, config.Burst = 50, 100 // the Lease must not queue behind a burst of passes
	}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = dialer.DialContext

	c = &connection{host: config.Host, close: dialer.CloseAll}
	var client *http.Client
	if client, err = rest.HTTPClientFor(config); err == nil {
		c.typed, err = kubernetes.NewForConfigAndClient(config, client)
	}
	if err == nil {
		c.dynamic, err = dynamic.NewForConfigAndClient(config, client)
	}
	return c, errors.Wrap(err, "use Options.RESTConfig")
}

// check finds what Run cannot mend, and returns the port to call, as checkService does.
func (c *connection) check(ctx context.Context, o *Options) (port *int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := c.typed.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return nil, errors.Wrapf(err, "reach the cluster at %s (check that it runs, and the address and credentials in Options.RESTConfig)", c.host)
	}
	if err := c.checkPermissions(ctx, o); err != nil || o.URL != "" {
		return nil, err
	}
	return c.checkService(ctx, o)
}

// checkPermissions asks now for what a replica may first need months later.
func (c *connection) checkPermissions(ctx context.Context, o *Options) error {
	var missing []string
	for _, p := range o.permissions() {
		for _, name := range p.names {
			for _, verb := range p.verbs {
				review, err := c.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
					Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
						Verb: verb, Group: p.resource.Group, Resource: p.resource.Resource, Namespace: p.namespace, Name: name,
					}},
				}, metav1.CreateOptions{})
				if err != nil {
					return nil //nolint:nilerr // a webhook that is down, this one even, can block access reviews
				}
				if !review.Status.Allowed {
					missing = append(missing, fmt.Sprintf("%s %s %q", verb, p.resource, path.Join(p.namespace, name)))
				}
			}
		}
	}
	if missing != nil {
		return errors.Errorf("permissions are missing (apply the RBAC from standalone.Install, or grant them): %s", strings.Join(missing, ", "))
	}
	return nil
}

// checkService returns nil for the default, which in an adopted entry is its own port.
func (c *connection) checkService(ctx context.Context, o *Options) (port *int32, err error) {
	service, err := c.typed.CoreV1().Services(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.Wrapf(err, "find the Service %s/%s (apply the objects from standalone.Install, or set Options.URL)", o.Namespace, o.Name)
	case err != nil:
		return nil, errors.Wrapf(err, "get the Service %s/%s", o.Namespace, o.Name)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return nil, errors.Errorf("the API server cannot call the Service %s/%s: give it a cluster IP", o.Namespace, o.Name)
	case o.Adopt != nil && len(service.Spec.Ports) == 1:
		return &service.Spec.Ports[0].Port, nil
	case o.Adopt == nil && !slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == registration.DefaultPort }):
		return nil, errors.Errorf("the API server cannot call the Service %s/%s: give it the port 443", o.Namespace, o.Name)
	}
	return nil, nil
}

package standalone

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/sirupsen/logrus"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// A connection is Run's own, so that closing it affects nobody else.
type connection struct {
	config  *rest.Config
	typed   kubernetes.Interface
	dynamic dynamic.Interface
	close   func()
}

func connect(o *Options) (*connection, error) {
	config, err := restConfigOf(o)
	if err != nil {
		return nil, err
	}
	config.Timeout = 0   // a timeout would cut watches short
	if config.QPS == 0 { // the Lease must not queue behind a burst of passes
		config.QPS = 50
		config.Burst = 100
	}
	if config.Dial == nil {
		config.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	dialer := connrotation.NewDialer(config.Dial)
	config.Dial = dialer.DialContext

	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, errors.Wrap(err, "use Options.RESTConfig")
	}
	typed, typedErr := kubernetes.NewForConfigAndClient(config, client)
	untyped, untypedErr := dynamic.NewForConfigAndClient(config, client)
	c := &connection{config: config, typed: typed, dynamic: untyped, close: dialer.CloseAll}
	return c, errors.Wrap(cmp.Or(typedErr, untypedErr), "use Options.RESTConfig")
}

// restConfigOf returns a config that the caller may change.
func restConfigOf(o *Options) (*rest.Config, error) {
	if o.RESTConfig != nil {
		return rest.CopyConfig(o.RESTConfig), nil
	}
	config, err := rest.InClusterConfig()
	return config, errors.Wrap(err, "find the cluster (outside one, set Options.RESTConfig and Options.URL)")
}

// refusalTime is how long check lets the API server refuse it, as one does for a moment when it starts.
// The ports are not open yet, so it has to end before the liveness probe gives up.
const refusalTime = 30 * time.Second

var errNoPermission = errors.New("permissions are missing (apply the RBAC from standalone.Install, or grant them)")

// check finds what Run cannot mend, and returns the port to call, as checkService does.
func (c *connection) check(ctx context.Context, o *Options, logger logrus.FieldLogger) (port *int32, err error) {
	began := time.Now()
	for pause := 250 * time.Millisecond; ; pause *= 2 {
		port, err = c.checkOnce(ctx, o)
		isRefused := apierrors.IsForbidden(err) || errors.Is(err, errNoPermission)
		if !isRefused || time.Since(began) > refusalTime {
			return port, err
		}
		diag.Logger(logger).WithField("cause", err.Error()).Warn("the API server refuses the replica, which tries again")
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (c *connection) checkOnce(ctx context.Context, o *Options) (port *int32, err error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	if err := c.typed.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error(); err != nil {
		return nil, errors.Wrapf(err, "reach the cluster at %s "+
			"(check that it runs, and the address and credentials in Options.RESTConfig)", c.config.Host)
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
				allowed, err := c.isAllowed(ctx, p, verb, name)
				if err != nil {
					return nil //nolint:nilerr // a webhook that is down, this one even, can block access reviews
				}
				if !allowed {
					missing = append(missing, fmt.Sprintf("%s %s %q", verb, p.resource, path.Join(p.namespace, name)))
				}
			}
		}
	}
	if missing != nil {
		return fmt.Errorf("%w: %s", errNoPermission, strings.Join(missing, ", "))
	}
	return nil
}

func (c *connection) isAllowed(ctx context.Context, p permission, verb, name string) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{}
	review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb: verb, Group: p.resource.Group, Resource: p.resource.Resource, Namespace: p.namespace, Name: name,
	}
	review, err := c.typed.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}

func isDefaultPort(p corev1.ServicePort) bool { return p.Port == registration.DefaultPort }

// checkService returns the port to call. Nil means 443, or in an adopted entry the port that it has.
func (c *connection) checkService(ctx context.Context, o *Options) (port *int32, err error) {
	service, err := c.typed.CoreV1().Services(o.Namespace).Get(ctx, o.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return nil, errors.Wrapf(err, "find the Service %s/%s "+
			"(apply the objects from standalone.Install, or set Options.URL)", o.Namespace, o.Name)
	case err != nil:
		return nil, errors.Wrapf(err, "get the Service %s/%s", o.Namespace, o.Name)
	case service.Spec.Type == corev1.ServiceTypeExternalName:
	case service.Spec.ClusterIP == corev1.ClusterIPNone:
		return nil, errors.Errorf("the API server cannot call the Service %s/%s: give it a cluster IP", o.Namespace, o.Name)
	case o.Adopt != nil && len(service.Spec.Ports) == 1:
		return &service.Spec.Ports[0].Port, nil
	case o.Adopt == nil && !slices.ContainsFunc(service.Spec.Ports, isDefaultPort):
		return nil, errors.Errorf("the API server cannot call the Service %s/%s: give it the port 443", o.Namespace, o.Name)
	}
	return nil, nil
}

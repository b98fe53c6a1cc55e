package standalone

import (
	"cmp"
	"context"
	"crypto/tls"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pkg/errors"
	"github.com/prometheus/client_golang/prometheus"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/conversion"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// Options are for [Run] and [Install], which should get the same. Name is required.
type Options struct {
	// Name is that of the Service, the Secret, the Lease and the configurations.
	Name string
	// Namespace is the pod's own if empty.
	Namespace string
	// RESTConfig is the in-cluster one if nil. A kubeconfig is never picked up unasked.
	RESTConfig *rest.Config

	// Addr serves the webhook's paths, and nothing else on its mux. Empty means
	// ":9443". The Service's port is 443.
	Addr string
	// OpsAddr serves /healthz, /readyz and /metrics in plain HTTP. Empty means ":8080".
	OpsAddr string
	// URL, for development, is what the API server calls in place of the Service,
	// such as "https://192.0.2.1:9443". A clean exit leaves the cluster as it was found.
	URL string

	// CALifetime is ten years if zero, and Lifetime, of the serving certificate, one year.
	CALifetime, Lifetime time.Duration
	// CertDir, if set, holds tls.crt, tls.key and optionally ca.crt, which are used
	// in place of the library's own CA.
	CertDir string
	// ServeOnly has Run serve from CertDir, and contact the cluster only for look-ups.
	// It is for clusters where cert-manager and GitOps own everything:
	// Install then prints the configurations with their rules.
	ServeOnly bool

	// ConfigureTLS, if set, may change any TLS setting of Addr, as in [server.Server].
	// server.RequireClient returns one that admits only the API server.
	ConfigureTLS func(*tls.Config)

	// Ready, if set, returns nil once every handler is registered and can answer, as
	// after its caches have synced. Until it first does, Run writes no rules. Each
	// readiness probe asks it too, so it must be quick, and safe for concurrent use.
	Ready func(context.Context) error

	// DrainDelay is how long serving goes on after the context ends. Zero means five seconds.
	DrainDelay time.Duration

	// Adopt, if set, takes over configurations that a chart installed, in place of
	// deriving them from the routes.
	Adopt *cluster.AdoptOptions
	// ValidatingName and MutatingName name the configurations, if not Name. Adopt
	// can name several.
	ValidatingName, MutatingName string
	// Annotations go on the configurations, unless they are adopted.
	Annotations map[string]string

	// Conversion, if set, is served at /convert, and CRDs, such as
	// "widgets.example.com", are kept calling it.
	Conversion *conversion.Handler
	CRDs       []string

	// Registry is what /metrics shows, and gets the webhook's metrics. Nil means a
	// new one, with the metrics of the Go runtime and the process.
	Registry *prometheus.Registry
}

const conversionPath = "/convert"

// complete fills in the defaults, and finds every mistake that needs no cluster.
func (o *Options) complete(wh *webhooks.WebHook) error {
	o.Addr = cmp.Or(o.Addr, ":9443")
	o.OpsAddr = cmp.Or(o.OpsAddr, ":8080")
	o.DrainDelay = cmp.Or(o.DrainDelay, 5*time.Second)
	o.Namespace = cmp.Or(o.Namespace, podNamespace())
	switch {
	case wh == nil:
		return errors.New("the WebHook is nil: make one with webhooks.NewWebHook")
	case o.Name == "":
		return errors.New("the webhook has no name: set Options.Name")
	case o.Namespace == "":
		return errors.New("not in a cluster's pod, so there is no namespace: " +
			"set Options.Namespace, and to run here also Options.RESTConfig and Options.URL")
	case o.ServeOnly && (o.CertDir == "" || o.URL != "" || o.Adopt != nil || len(o.CRDs) > 0):
		return errors.New("Options.ServeOnly writes nothing: set Options.CertDir, and none of URL, Adopt and CRDs")
	case len(o.CRDs) > 0 && o.Conversion == nil:
		return errors.New("Options.CRDs would call a conversion handler that is not there: set Options.Conversion")
	case o.Conversion != nil && slices.ContainsFunc(wh.Paths(), isConversionPath):
		return errors.Errorf("the path %s is for Options.Conversion: move its admission handlers to another", conversionPath)
	}
	// The name has to suit a Service even where none is called.
	inCluster := registration.Config{Name: o.Name, Service: o.service()}
	certificate := certs.Options{Hosts: []string{inCluster.ServerName()}, CALifetime: o.CALifetime, Lifetime: o.Lifetime}
	return cmp.Or(inCluster.Validate(), registration.Config(o.config()).Validate(), certificate.Validate())
}

func isConversionPath(p webhooks.PathInfo) bool { return p.Path == conversionPath }

// podNamespace returns the namespace that the process runs in, or "" outside a pod.
func podNamespace() string {
	text, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return strings.TrimSpace(string(text))
}

func (o *Options) service() admissionregistrationv1.ServiceReference {
	return admissionregistrationv1.ServiceReference{Namespace: o.Namespace, Name: o.Name}
}

// checkRoutes finds the mistakes in the rules that Run is to write.
func (o *Options) checkRoutes(wh *webhooks.WebHook, lateHandlers bool) error {
	if o.Adopt != nil || o.ServeOnly {
		return nil
	}
	config := o.config()
	config.Mapper = registration.Mapper{Find: refusableResource}
	config.LateHandlers = lateHandlers
	_, err := manifest.Build(wh, config)
	return err
}

func (o *Options) config() manifest.Config {
	c := manifest.Config{
		Name:         cmp.Or(o.ValidatingName, o.Name),
		MutatingName: cmp.Or(o.MutatingName, o.Name),
		URL:          o.URL,
		Labels:       o.labels(),
		Annotations:  o.Annotations,
		OwnPathsOnly: true,
	}
	if o.URL == "" {
		c.Service = o.service()
	}
	return c
}

// refusableResource maps the kinds of AddHandler for which Build may refuse a rule.
// Others are left to discovery.
func refusableResource(kind schema.GroupKind) ([]*meta.RESTMapping, error) {
	switch kind.String() {
	case "PodExecOptions", "PodAttachOptions", "PodPortForwardOptions",
		"PodProxyOptions", "ServiceProxyOptions", "NodeProxyOptions",
		"Eviction.policy", "Scale.autoscaling", "TokenRequest.authentication.k8s.io":
		return nil, errors.New("it comes only as a subresource")
	}
	if kind.Group == admissionregistrationv1.GroupName {
		return nil, errors.New("the API server never sends it to a webhook")
	}
	for _, need := range registration.Essentials() {
		if need.Group == kind.Group && need.Kind == kind.Kind {
			return []*meta.RESTMapping{{Resource: need.WithVersion("v1")}}, nil
		}
	}
	return nil, nil
}

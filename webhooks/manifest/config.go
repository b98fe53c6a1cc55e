package manifest

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/internal/registration"
)

// Config says what the configurations are called, and where they send reviews.
type Config struct {
	// Name is the name of both configurations, unless MutatingName is set.
	Name, MutatingName string
	// Service has no Path, which comes from the routes. A nil Port means 443.
	Service admissionregistrationv1.ServiceReference
	// URL is instead of Service, such as "https://[::1]:9443". Each path is appended.
	URL string
	// CABundle is PEM. Leave it empty if something else injects it.
	CABundle []byte
	// Labels go on every object. Build takes them to be the labels of the webhook's
	// pods too, when it asks whether an object selector spares those.
	Labels map[string]string
	// Annotations go on both configurations, such as cert-manager.io/inject-ca-from.
	Annotations map[string]string
	// Mapper finds the resources of AddHandler's kinds. Without one, such a path
	// needs Policy.Rules. A kind that it maps to nothing, with no error, gets no rule.
	Mapper meta.RESTMapper
	// LateHandlers has Build pass over a path that has a policy and no handler yet,
	// which is otherwise taken to be misspelt.
	LateHandlers bool
	// OwnPathsOnly says that the address serves [webhooks.WebHook.ReviewsOnly], so
	// that other handlers on the mux keep no entry alive.
	OwnPathsOnly bool
}

// HasAddress reports whether c has a Service or a URL.
func (c Config) HasAddress() bool {
	return c.URL != "" || c.Service != admissionregistrationv1.ServiceReference{}
}

// Validate reports what the API server would refuse. It does not ask for an address.
func (c Config) Validate() error {
	for _, name := range []string{c.Name, cmp.Or(c.MutatingName, c.Name)} {
		if err := invalid("the configuration's name", name, validation.IsDNS1123Subdomain(name)); err != nil {
			return err
		}
		if strings.HasSuffix(name, ".static.k8s.io") {
			return errors.Errorf("the configuration's name %q has a suffix that the API server reserves: choose another", name)
		}
	}
	if err := metavalidation.ValidateLabels(c.Labels, field.NewPath("Labels")).ToAggregate(); err != nil {
		return err
	}
	if err := apivalidation.ValidateAnnotations(c.Annotations, field.NewPath("Annotations")).ToAggregate(); err != nil {
		return err
	}
	if strings.Contains(string(c.CABundle), "PRIVATE KEY") {
		return errors.New("CABundle holds a private key, and configurations are not secret: pass only certificates")
	}
	switch hasService := c.Service != (admissionregistrationv1.ServiceReference{}); {
	case hasService && c.URL != "":
		return errors.New("both Service and URL are set: keep one")
	case hasService:
		return c.validateService()
	case c.URL != "":
		if u, err := url.Parse(c.URL); err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || strings.ContainsAny(c.URL, "?#") ||
			strings.Contains(u.Hostname(), ":") && !strings.HasPrefix(u.Host, "[") {
			return errors.New(`URL must be https with a host and no user, query or fragment, such as "https://192.0.2.1:9443" or "https://[::1]:9443"`)
		}
	}
	return nil
}

func (c Config) validateService() error {
	if c.Service.Path != nil {
		return errors.New("Service.Path is set, but paths come from the routes: leave it nil")
	}
	return cmp.Or(
		invalid("Service.Name", c.Service.Name, validation.IsDNS1035Label(c.Service.Name)),
		invalid("Service.Namespace", c.Service.Namespace, validation.IsDNS1123Label(c.Service.Namespace)),
		invalid("Service.Port", c.port(), validation.IsValidPortNum(int(c.port()))),
	)
}

func invalid(what string, value any, problems []string) error {
	if len(problems) == 0 {
		return nil
	}
	return errors.Errorf("%s %#v is not valid: %s", what, value, problems[0])
}

func (c Config) port() int32 {
	return *cmp.Or(c.Service.Port, new(registration.DefaultPort))
}

// ClientConfig returns how the API server reaches path, for a valid c with an
// address. It shares no memory with c.
func (c Config) ClientConfig(path string) admissionregistrationv1.WebhookClientConfig {
	config := admissionregistrationv1.WebhookClientConfig{CABundle: slices.Clone(c.CABundle)}
	if c.URL != "" {
		config.URL = new(strings.TrimRight(c.URL, "/") + (&url.URL{Path: path}).EscapedPath())
	} else {
		config.Service = &admissionregistrationv1.ServiceReference{
			Namespace: c.Service.Namespace, Name: c.Service.Name, Path: &path, Port: new(c.port()),
		}
	}
	return config
}

// NewService returns the Service that c names. It leads from the port that the
// configurations call to targetPort on the pods that selector matches.
func (c Config) NewService(selector map[string]string, targetPort int32) (*corev1.Service, error) {
	err := cmp.Or(c.Validate(), c.validateService(), invalid("the target port", targetPort, validation.IsValidPortNum(int(targetPort))))
	if err == nil && len(selector) == 0 {
		err = errors.New("the selector is empty: pass the labels of the webhook's pods")
	}
	if err == nil {
		err = metavalidation.ValidateLabels(selector, field.NewPath("selector")).ToAggregate()
	}
	if err != nil {
		return nil, errors.Wrap(err, "build the Service")
	}
	return &corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: c.Service.Name, Namespace: c.Service.Namespace, Labels: maps.Clone(c.Labels)},
		Spec: corev1.ServiceSpec{
			Selector: maps.Clone(selector),
			Ports:    []corev1.ServicePort{{Name: "https", Protocol: corev1.ProtocolTCP, Port: c.port(), TargetPort: intstr.FromInt32(targetPort)}},
		},
	}, nil
}

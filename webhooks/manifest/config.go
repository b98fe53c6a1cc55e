package manifest

import (
	"cmp"
	"maps"

	"github.com/pkg/errors"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/hookmux/hookmux/webhooks/internal/registration"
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

// NewService returns the Service that c names. It leads from the port that the
// configurations call to targetPort on the pods that selector matches.
func (c Config) NewService(selector map[string]string, targetPort int32) (*corev1.Service, error) {
	config := registration.Config(c)
	portErr := registration.Invalid("the target port", targetPort, validation.IsValidPortNum(int(targetPort)))
	err := cmp.Or(config.Validate(), config.ValidateService(), portErr)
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
			Ports: []corev1.ServicePort{{
				Name:       "https",
				Protocol:   corev1.ProtocolTCP,
				Port:       config.Port(),
				TargetPort: intstr.FromInt32(targetPort),
			}},
		},
	}, nil
}

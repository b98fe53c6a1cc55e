package controllerruntime

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/pkg/errors"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/certs"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// A Secret has a [Server] do what cert-manager or cert-controller did. The replicas share
// a CA and a certificate in a Secret, and put that CA into the objects named here. Service
// and at least one of those objects are required.
//
// docs/migrating.md lists the rights that it needs.
type Secret struct {
	// Service is the name of the Service that the configurations call.
	Service string
	// Namespace is the Service's. Empty means the pod's own.
	Namespace string
	// Name is that of the Secret, and of the [cluster.Reconciler]'s Lease. Empty means
	// the Service's. A Secret that cert-manager keeps is served as it is.
	Name string
	// TakeOver has the Server go on with the CA and the certificate that cert-controller
	// has left in the Secret, and renew them. See [cluster.Secret].
	TakeOver bool

	// Validating and Mutating name the chart's webhook configurations.
	Validating, Mutating string
	// CRDs, such as "widgets.example.com", are those that call /convert.
	CRDs []string

	// WriteRules has the Server write the configurations' entries, from the handlers
	// that have moved and their policies. The entries of other handlers stay. By
	// default all rules are the chart's, and only the CA bundles are written.
	//
	// One release earlier, give the +kubebuilder:webhook markers the verbs that will be
	// written: create;update for a defaulter, and create;update;delete for a validator.
	// Otherwise the new replicas may stay unready. With WriteRules, grant get and watch on
	// the operator's own Namespace, copy each entry's selectors and failure policy into
	// [webhooks.WebHook.SetPolicy], and register every webhook before the manager starts.
	WriteRules bool

	// Options set the lifetimes, and further hosts.
	certs.Options
}

func (s *Secret) newReconciler(mgr manager.Manager, wh *webhooks.WebHook) (*cluster.Reconciler, error) {
	namespace := cmp.Or(s.Namespace, podNamespace())
	switch {
	case s.Service == "":
		return nil, errors.New("the certificate has no host: set Secret.Service")
	case namespace == "":
		return nil, errors.New("not in a cluster's pod, so there is no namespace: set Secret.Namespace")
	case s.Validating == "" && s.Mutating == "" && len(s.CRDs) == 0:
		return nil, errors.New("nothing would trust the certificate: set Secret.Validating, Mutating or CRDs")
	}
	typed, typedErr := newClientset(mgr.GetConfig(), mgr.GetHTTPClient())
	untyped, untypedErr := dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	r := &cluster.Reconciler{
		Client:  typed,
		WebHook: wh,
		Secret:  &cluster.Secret{Name: s.Name, TakeOver: s.TakeOver, Options: s.Options},
		CRDs:    &cluster.CRDs{Client: untyped, Names: s.CRDs},
		Config: manifest.Config{
			Name: cmp.Or(s.Validating, s.Mutating, s.Service), MutatingName: s.Mutating,
			Service: admissionregistrationv1.ServiceReference{Namespace: namespace, Name: s.Service},
		},
	}
	if !s.WriteRules {
		// Listed, they must exist, also while none of their handlers has moved.
		r.Adopt = &cluster.AdoptOptions{
			ValidatingNames: unlessEmpty(s.Validating),
			MutatingNames:   unlessEmpty(s.Mutating),
		}
	}
	return r, errors.Wrap(cmp.Or(typedErr, untypedErr), "use the manager's connection")
}

// podNamespace returns "" outside a pod.
func podNamespace() string {
	text, _ := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	return strings.TrimSpace(string(text))
}

func unlessEmpty(name string) []string {
	return slices.DeleteFunc([]string{name}, func(name string) bool { return name == "" })
}

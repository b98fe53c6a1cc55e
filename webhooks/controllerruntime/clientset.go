package controllerruntime

import (
	"cmp"
	"net/http"

	"k8s.io/client-go/discovery"
	admissionregistrationv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// A clientset has only the groups that package cluster uses. client-go's would add
// over 10 MB to every operator in which the linker keeps all methods, as it does
// for text/template.
type clientset struct {
	admission    admissionregistrationv1.AdmissionregistrationV1Interface
	coordination coordinationv1.CoordinationV1Interface
	core         corev1.CoreV1Interface
	discovery    discovery.DiscoveryInterface
}

func newClientset(config *rest.Config, client *http.Client) (*clientset, error) {
	var c clientset
	var errs [4]error
	c.admission, errs[0] = admissionregistrationv1.NewForConfigAndClient(config, client)
	c.coordination, errs[1] = coordinationv1.NewForConfigAndClient(config, client)
	c.core, errs[2] = corev1.NewForConfigAndClient(config, client)
	c.discovery, errs[3] = discovery.NewDiscoveryClientForConfigAndClient(config, client)
	return &c, cmp.Or(errs[:]...)
}

func (c *clientset) AdmissionregistrationV1() admissionregistrationv1.AdmissionregistrationV1Interface {
	return c.admission
}

func (c *clientset) CoordinationV1() coordinationv1.CoordinationV1Interface { return c.coordination }

func (c *clientset) CoreV1() corev1.CoreV1Interface { return c.core }

func (c *clientset) Discovery() discovery.DiscoveryInterface { return c.discovery }

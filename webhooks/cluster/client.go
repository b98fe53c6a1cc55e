package cluster

import (
	"reflect"

	"github.com/pkg/errors"
	"k8s.io/client-go/discovery"
	admissionregistrationv1 "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"
	coordinationv1 "k8s.io/client-go/kubernetes/typed/coordination/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
)

// A Client is the part of a clientset that this package uses. Pass a clientset, or a
// type with only these groups, which keeps some fifty other clients out of the program.
//
// A [Reconciler] also calls the clientset's Discovery method. That is not listed here,
// because the type of its result depends on the version of client-go.
type Client interface {
	AdmissionregistrationV1() admissionregistrationv1.AdmissionregistrationV1Interface
	CoordinationV1() coordinationv1.CoordinationV1Interface
	CoreV1() corev1.CoreV1Interface
}

// discoveryOf returns client.Discovery().
func discoveryOf(client Client) (discovery.DiscoveryInterface, error) {
	// The name is a constant, so the linker can still drop the methods that have others.
	method := reflect.ValueOf(client).MethodByName("Discovery")
	if method.IsValid() && method.Type().NumIn() == 0 && method.Type().NumOut() == 1 {
		if d, ok := method.Call(nil)[0].Interface().(discovery.DiscoveryInterface); ok {
			return d, nil
		}
	}
	return nil, errors.Errorf("the Client, a %T, has no Discovery method that returns a discovery client: add one", client)
}

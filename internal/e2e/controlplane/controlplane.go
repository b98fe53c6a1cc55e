// Package controlplane runs a real kube-apiserver and etcd on loopback.
package controlplane

import (
	"os"
	"time"

	"github.com/go-logr/logr"
	"github.com/pkg/errors"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// Start runs the programs in KUBEBUILDER_ASSETS. certDir outlives a restart of
// the API server, which also gets flags.
func Start(certDir string, flags map[string]string) (*envtest.Environment, error) {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		return nil, errors.New("no control plane: set KUBEBUILDER_ASSETS to what internal/e2e/control-plane prints")
	}
	log.SetLogger(logr.Discard())
	env := &envtest.Environment{
		UseExistingCluster: new(false),
		// The defaults, of 20 seconds, are too short for a busy machine.
		ControlPlaneStartTimeout: 2 * time.Minute,
		ControlPlaneStopTimeout:  2 * time.Minute,
	}
	api := env.ControlPlane.GetAPIServer()
	api.CertDir = certDir
	// The API server dials a Service's ClusterIP, so that has to be on loopback.
	api.Configure().
		Set("service-cluster-ip-range", "127.77.0.0/24").
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("shutdown-watch-termination-grace-period", "1s")
	for name, value := range flags {
		api.Configure().Set(name, value)
	}
	if _, err := env.Start(); err != nil {
		return nil, errors.Wrap(err, "start the control plane")
	}
	env.Config.QPS = -1
	return env, nil
}

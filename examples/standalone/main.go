// Standalone is a whole webhook, ready for production. It serves when run with no
// arguments, and also has these commands:
//
//	standalone install --image IMAGE | kubectl apply -f -
//	standalone check FILE
//	standalone audit
package main

import (
	"github.com/hookmux/hookmux/examples/replicas"
	"github.com/hookmux/hookmux/examples/sidecar"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

func main() {
	wh := webhooks.NewWebHook(nil)
	replicas.Register(wh, 50)
	// The webhook's own Deployment must be repairable while the webhook is down.
	wh.SetPolicy(replicas.Path, webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("guard", "kube-system")})
	sidecar.Register(wh, "example.com/proxy:2")
	cli.Main(wh, standalone.Options{Name: "guard", Namespace: "guard"}, standalone.Workload{})
}

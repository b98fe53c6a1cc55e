// Standalone is a whole webhook, ready for production. It serves when run with no
// arguments, and prints its own install for:
//
//	standalone install IMAGE | kubectl apply -f -
package main

import (
	"context"
	"errors"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/hookmux/hookmux/examples/replicas"
	"github.com/hookmux/hookmux/examples/sidecar"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	options := standalone.Options{Name: "guard", Namespace: "guard"}
	wh := webhooks.NewWebHook(nil)
	replicas.Register(wh, 50)
	// The webhook's own Deployment must be repairable while the webhook is down.
	wh.SetPolicy(replicas.Path, webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("guard", "kube-system")})
	sidecar.Register(wh, "example.com/proxy:2")

	switch {
	case len(args) == 0:
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
		defer stop()
		return standalone.Run(ctx, wh, options)
	case len(args) == 2 && args[0] == "install":
		objects, err := standalone.Install(wh, options, standalone.Workload{Image: args[1]})
		if err != nil {
			return err
		}
		return manifest.WriteYAML(os.Stdout, objects...)
	default:
		return errors.New("usage: standalone [install IMAGE]")
	}
}

// Package cli gives a webhook's program its command line:
//
//	guard                        serve, in a cluster
//	guard install --image IMAGE  print the install
//	guard check FILE...          judge manifests, with no cluster
//	guard audit                  judge the objects that a cluster has
//
// Call [Main]. Flags of package flag or pflag become flags of every command. For
// commands of your own, add them to the result of [Command] and call [Execute].
package cli

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// Main runs the command in os.Args, and exits.
func Main(wh *webhooks.WebHook, o standalone.Options, w standalone.Workload) {
	os.Exit(Execute(Command(wh, &o, &w)))
}

// Command returns the root command. It reads wh, o and w only once its flags are
// parsed, so a PersistentPreRunE may still change them.
func Command(wh *webhooks.WebHook, o *standalone.Options, w *standalone.Workload) *cobra.Command {
	root := serveCommand(wh, o)
	root.Use = filepath.Base(os.Args[0])
	root.Short = "A Kubernetes admission webhook. With no command, it serves."
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return errors.Errorf("%v: see %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().AddGoFlagSet(flag.CommandLine)
	root.AddCommand(serveCommand(wh, o), installCommand(wh, o, w), checkCommand(wh, o), auditCommand(wh))
	return root
}

// An exitStatus ends a command that has reported everything itself.
type exitStatus int

const (
	somethingDenied exitStatus = 1
	trouble         exitStatus = 2
)

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

// Execute runs root until it ends or gets SIGTERM or SIGINT, and returns the exit
// status: 1 if something is denied, and 2 if a review failed or the job could not be done.
func Execute(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(cmp.Or(root.Context(), context.Background()), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	err := root.ExecuteContext(ctx)
	var status exitStatus
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	root.PrintErrln("error:", inert(err.Error(), "\n\t"))
	return int(trouble)
}

type configKey struct{}

// RESTConfig returns the cluster of the running command, to a handler that passes
// its context. In check, which has no cluster, every request made with it fails.
func RESTConfig(ctx context.Context) *rest.Config {
	if config, _ := ctx.Value(configKey{}).(*rest.Config); config != nil {
		return rest.CopyConfig(config)
	}
	return &rest.Config{Host: "no-cluster.invalid", Proxy: func(*http.Request) (*url.URL, error) {
		return nil, errors.New("this command has no cluster")
	}}
}

func withConfig(ctx context.Context, config *rest.Config) context.Context {
	return context.WithValue(ctx, configKey{}, config)
}

// clusterFlags choose a cluster as kubectl's do.
type clusterFlags struct{ kubeconfig, context string }

func (f *clusterFlags) addTo(cmd *cobra.Command, byDefault string) {
	cmd.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "the kubeconfig file (default: "+byDefault+")")
	cmd.Flags().StringVar(&f.context, "context", "", "the context of the kubeconfig to use")
}

func (f *clusterFlags) load() (*rest.Config, error) {
	files := clientcmd.NewDefaultClientConfigLoadingRules()
	files.ExplicitPath = f.kubeconfig
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, &clientcmd.ConfigOverrides{CurrentContext: f.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("found no cluster: pass --kubeconfig, or set KUBECONFIG")
	}
	return config, errors.Wrap(err, "read the kubeconfig")
}

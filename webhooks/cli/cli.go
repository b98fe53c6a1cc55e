package cli

import (
	"cmp"
	"context"
	"flag"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli/internal/report"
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
	root.SilenceErrors = true
	root.SilenceUsage = true
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return errors.Errorf("%v: see %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().AddGoFlagSet(flag.CommandLine)
	root.AddCommand(serveCommand(wh, o), installCommand(wh, o, w), checkCommand(wh, o), auditCommand(wh))
	return root
}

// Execute runs root until it ends or gets SIGTERM or SIGINT, and returns the exit
// status: 1 if something is denied, and 2 if a review failed or the job could not be done.
func Execute(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(cmp.Or(root.Context(), context.Background()), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	yieldShorthands(root)
	err := root.ExecuteContext(ctx)
	var status report.ExitStatus
	if err == nil || errors.As(err, &status) {
		return int(status)
	}
	root.PrintErrln("error:", report.Inert(err.Error(), "\n\t"))
	return int(report.Trouble)
}

type configKey struct{}

// RESTConfig returns the cluster of the running command, to a handler that passes
// its context. In check, which has no cluster, every request made with it fails.
//
// It has no limit on the rate of requests, unless Options.RESTConfig sets one: with
// client-go's five a second, a burst of reviews would run out of time.
func RESTConfig(ctx context.Context) *rest.Config {
	if config, _ := ctx.Value(configKey{}).(*rest.Config); config != nil {
		config = rest.CopyConfig(config)
		config.QPS = cmp.Or(config.QPS, -1)
		return config
	}
	return &rest.Config{Host: "no-cluster.invalid", Proxy: func(*http.Request) (*url.URL, error) {
		return nil, errors.New("this command has no cluster")
	}}
}

func withConfig(ctx context.Context, config *rest.Config) context.Context {
	return context.WithValue(ctx, configKey{}, config)
}

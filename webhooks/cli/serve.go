package cli

import (
	"cmp"
	"net/url"
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

func serveCommand(wh *webhooks.WebHook, options *standalone.Options) *cobra.Command {
	var cluster clusterFlags
	var address, namespace string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve reviews, and keep the certificate and the configurations current",
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) > 0 {
				return errors.Errorf("serve takes no arguments, but got %q", args)
			}
			o := *options
			o.Namespace, o.URL = cmp.Or(namespace, o.Namespace), cmp.Or(address, o.URL)
			if parsed, err := url.Parse(address); err == nil && o.Addr == "" && parsed.Port() != "" {
				o.Addr = ":" + parsed.Port()
			}
			if cluster != (clusterFlags{}) {
				if o.RESTConfig, err = cluster.load(); err != nil {
					return err
				}
			}
			inPod, err := rest.InClusterConfig()
			// Without an address, the rules would call a Service that does not lead here, and stay.
			if errors.Is(err, rest.ErrNotInCluster) && !o.ServeOnly && (o.RESTConfig == nil || cluster != clusterFlags{} && o.URL == "") {
				return errors.Errorf("not in a cluster: pass --kubeconfig and --url to serve from here, or see %s --help", cmd.Root().Name())
			}
			config := cmp.Or(o.RESTConfig, inPod)
			return standalone.Run(withConfig(cmd.Context(), config), wh, o)
		},
	}
	cluster.addTo(cmd, "the cluster that the pod is in")
	cmd.Flags().StringVar(&address, "url", "", "outside a cluster, the address at which the API server reaches this program, such as https://192.0.2.1:9443")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the namespace of the install")
	return cmd
}

func installCommand(wh *webhooks.WebHook, options *standalone.Options, workload *standalone.Workload) *cobra.Command {
	var image, namespace string
	cmd := &cobra.Command{
		Use:   "install --image IMAGE",
		Short: "Print the objects that run this program in a cluster, for kubectl apply",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, w := *options, *workload
			if namespace != "" && o.Namespace != "" && namespace != o.Namespace {
				w.Args = append(slices.Clip(w.Args), "--namespace="+namespace) // or the pods would go by their code
			}
			o.Namespace, w.Image = cmp.Or(namespace, o.Namespace), cmp.Or(image, w.Image)
			switch {
			case w.Image == "":
				return errors.New("pass --image, with an image of this program")
			case o.Namespace == "":
				return errors.New("pass -n, with the namespace to install in")
			}
			objects, err := standalone.Install(wh, o, w)
			if err != nil {
				return err
			}
			return manifest.WriteYAML(cmd.OutOrStdout(), objects...)
		},
	}
	cmd.Flags().StringVar(&image, "image", "", "the container image of this program")
	cmd.Flags().StringVarP(&namespace, "namespace", "n", "", "the namespace to install in, which has to exist")
	return cmd
}

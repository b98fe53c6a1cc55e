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

type serve struct {
	cluster            clusterFlags
	address, namespace string
}

func serveCommand(wh *webhooks.WebHook, options *standalone.Options) *cobra.Command {
	s := &serve{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve reviews, and keep the certificate and the configurations current",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return errors.Errorf("serve takes no arguments, but got %q", args)
			}
			return s.run(cmd, wh, *options)
		},
	}
	s.cluster.addTo(cmd, "the cluster that the pod is in")
	cmd.Flags().StringVar(&s.address, "url", "",
		"outside a cluster, the address at which the API server reaches this program, such as https://192.0.2.1:9443")
	cmd.Flags().StringVarP(&s.namespace, "namespace", "n", "", "the namespace of the install")
	return cmd
}

func (s *serve) run(cmd *cobra.Command, wh *webhooks.WebHook, o standalone.Options) error {
	o.Namespace = cmp.Or(s.namespace, o.Namespace)
	o.URL = cmp.Or(s.address, o.URL)
	if parsed, err := url.Parse(s.address); err == nil && o.Addr == "" && parsed.Port() != "" {
		o.Addr = ":" + parsed.Port()
	}
	flagsNameCluster := s.cluster != clusterFlags{}
	if flagsNameCluster {
		config, err := s.cluster.load()
		if err != nil {
			return err
		}
		o.RESTConfig = config
	}
	inPod, err := rest.InClusterConfig()
	needsPod := errors.Is(err, rest.ErrNotInCluster) && !o.ServeOnly
	// Without an address, the rules would call a Service that does not lead here, and stay.
	lacksAddress := flagsNameCluster && o.URL == ""
	if needsPod && (o.RESTConfig == nil || lacksAddress) {
		return errors.Errorf("not in a cluster: pass --kubeconfig and --url to serve from here, or see %s --help",
			cmd.Root().Name())
	}
	return standalone.Run(withConfig(cmd.Context(), cmp.Or(o.RESTConfig, inPod)), wh, o)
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
			o.Namespace = cmp.Or(namespace, o.Namespace)
			w.Image = cmp.Or(image, w.Image)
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

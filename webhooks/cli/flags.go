package cli

import (
	"slices"

	"github.com/pkg/errors"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // the one auth-provider that kubectl has
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// yieldShorthands lets the program's own flags have their letters. A flag of a command
// that wants the same letter, such as -n, keeps only its long name.
func yieldShorthands(root *cobra.Command) {
	shared := root.PersistentFlags()
	shared.AddFlagSet(pflag.CommandLine)
	for _, cmd := range slices.Concat(root.Commands(), []*cobra.Command{root}) {
		// A FlagSet cannot forget a letter, so the flags move into a new one.
		own := pflag.NewFlagSet(cmd.Name(), pflag.ContinueOnError)
		clashes := false
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if rival := shared.ShorthandLookup(f.Shorthand); rival != nil && rival.Name != f.Name {
				f.Shorthand = ""
				clashes = true
			}
			own.AddFlag(f)
		})
		if clashes {
			*cmd.Flags() = *own
		}
	}
	if shared.ShorthandLookup("h") != nil && shared.Lookup("help") == nil {
		shared.Bool("help", false, "show this help") // or cobra would add one with the letter h
	}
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
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, overrides).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("found no cluster: pass --kubeconfig, or set KUBECONFIG")
	}
	return config, errors.Wrap(err, "read the kubeconfig")
}

// A requester is the user whom handlers see.
type requester struct {
	name   string
	groups []string
}

func (r *requester) addTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&r.name, "as", "test-user", "the user whom the webhook sees creating the objects")
	cmd.Flags().StringArrayVar(&r.groups, "as-group", nil, "a group of that user; may be repeated")
}

// user adds the groups that the API server adds to an impersonated user.
func (r *requester) user() authenticationv1.UserInfo {
	groups := slices.Clone(r.groups)
	if namespace, _, err := serviceaccount.SplitUsername(r.name); err == nil && groups == nil {
		groups = serviceaccount.MakeGroupNames(namespace)
	}
	all := user.AllAuthenticated
	if r.name == user.Anonymous {
		all = user.AllUnauthenticated
	}
	if !slices.Contains(groups, all) && !slices.Contains(groups, user.AllUnauthenticated) {
		groups = append(groups, all)
	}
	return authenticationv1.UserInfo{Username: r.name, Groups: groups}
}

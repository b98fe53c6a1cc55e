package cli

import (
	"slices"

	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
)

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
	groups, all := slices.Clone(r.groups), user.AllAuthenticated
	if namespace, _, err := serviceaccount.SplitUsername(r.name); err == nil && groups == nil {
		groups = serviceaccount.MakeGroupNames(namespace)
	}
	if r.name == user.Anonymous {
		all = user.AllUnauthenticated
	}
	if !slices.Contains(groups, all) && !slices.Contains(groups, user.AllUnauthenticated) {
		groups = append(groups, all)
	}
	return authenticationv1.UserInfo{Username: r.name, Groups: groups}
}

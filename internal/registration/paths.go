package registration

import "github.com/hookmux/hookmux/webhooks"

// AwaitedPaths returns the paths that have a policy, and would do nothing without
// the handler that they have not had yet.
func AwaitedPaths(paths []webhooks.PathInfo) (awaited []string) {
	for _, info := range paths {
		if info.Routes == nil && (!info.Active() || info.Policy.Rules == nil) {
			awaited = append(awaited, info.Path)
		}
	}
	return awaited
}

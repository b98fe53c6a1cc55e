package registration

import "github.com/hookmux/hookmux/webhooks"

// AwaitedPaths returns the paths that have a policy, and would do nothing without
// the handler that they have not had yet.
func AwaitedPaths(paths []webhooks.PathInfo) (awaited []string) {
	for _, info := range paths {
		if info.Routes == nil && (!Decides(info) || info.Policy.Rules == nil) {
			awaited = append(awaited, info.Path)
		}
	}
	return awaited
}

// Decides reports whether a path has a handler, or denies what has none.
func Decides(info webhooks.PathInfo) bool {
	return len(info.Routes) > 0 || info.Policy.Unmatched == webhooks.DenyUnmatched
}

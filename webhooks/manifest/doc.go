// Package manifest turns the routes and policies of a webhook into Kubernetes
// objects, without a cluster.
//
// [Build] derives both webhook configurations, [Config.NewService] the Service
// that they call, and [WriteYAML] writes them in a form that is fit to commit.
// Package cluster puts them into a cluster instead.
//
// build.go makes the configurations, entry.go the entry for one path, and rules.go its
// rules. Four files refuse mistakes: check.go what the API server would refuse, unsent.go
// a route that it never calls, labels.go an object selector that sees the wrong labels,
// and restart.go a rule that keeps the webhook or the cluster from recovering.
package manifest

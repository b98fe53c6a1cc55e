// Package manifest turns the routes and policies of a webhook into Kubernetes
// objects, without a cluster.
//
// [Build] derives both webhook configurations, [Config.NewService] the Service
// that they call, and [WriteYAML] writes them in a form that is fit to commit.
// Package cluster puts them into a cluster instead.
//
// build.go makes the configurations, entry.go the entry for one path, and rules.go its
// rules. entry.go also calls each check that refuses a mistake:
//
//   - check.go has those on an entry's fields, such as its timeout and its rules.
//   - unsent.go refuses a route that the API server never calls.
//   - labels.go refuses an object selector that sees the wrong labels.
//   - restart.go refuses a rule that keeps the webhook or the cluster from recovering.
package manifest

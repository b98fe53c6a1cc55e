// Package manifest turns the routes and policies of a webhook into Kubernetes
// objects, without a cluster.
//
// [Build] derives both webhook configurations, [Config.NewService] the Service
// that they call, and [WriteYAML] writes them in a form that is fit to commit.
// Package cluster puts them into a cluster instead.
package manifest

// Package builtin does to an object of a built-in kind what kube-apiserver does around
// its calls to webhooks. That code is in k8s.io/kubernetes, which no library can import,
// so the end-to-end tests compare this package with a real API server.
//
//   - kinds.go lists the kinds, with apiservice.go, and removed.go lists the versions that no cluster serves.
//   - defaults.go walks an object and fills in its defaults. constants.go has the constant
//     ones. dependent.go picks the others by type, from workloads.go and others.go.
//   - admit.go is the built-in admission that runs before the mutating webhooks.
//   - prepare.go, pod.go and service.go are what happens between the mutating and the validating webhooks.
//   - convert.go and autoscaler.go convert the kinds that clusters serve in two forms.
package builtin

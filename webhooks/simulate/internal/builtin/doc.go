// Package builtin does to an object of a built-in kind what kube-apiserver does around
// its calls to webhooks. That code is in k8s.io/kubernetes, which no library can import,
// so the end-to-end tests compare this package with a real API server.
// The unit test compares it with what they have recorded of one.
package builtin

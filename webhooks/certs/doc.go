// Package certs issues, renews and loads the certificates of a webhook.
//
// [Renew] keeps a CA and a serving certificate current, as a function of the
// time, and stores nothing; package cluster keeps its [State] in a Secret.
// [Files] serves a key pair that something else, such as cert-manager, renews.
//
// renew.go decides when to renew a certificate and when to retire a CA, issue.go signs,
// options.go has the defaults, and files.go reads a folder.
package certs

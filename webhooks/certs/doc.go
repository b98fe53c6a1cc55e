// Package certs issues, renews and loads the certificates of a webhook.
//
// [Renew] keeps a CA and a serving certificate current, as a function of the
// time, and stores nothing; package cluster keeps its [State] in a Secret.
// [Files] serves a key pair that something else, such as cert-manager, renews.
package certs

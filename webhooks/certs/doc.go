// Package certs loads, issues and renews the certificates of a webhook. To serve a
// key pair that something else renews, such as cert-manager:
//
//	files := &certs.Files{Dir: "/certs"}
//	config := &tls.Config{GetCertificate: files.GetCertificate}
//
// [Renew] keeps a CA and a serving certificate current, as a function of the
// time, and stores nothing; package cluster keeps its [State] in a Secret.
package certs

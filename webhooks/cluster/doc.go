// Package cluster keeps a cluster in step with a webhook. This keeps the webhook's
// configurations and its certificate current until ctx ends:
//
//	r := &cluster.Reconciler{Client: client, WebHook: wh, Config: config, Secret: &cluster.Secret{}}
//	err := r.Start(ctx) // beside a server that uses r.GetCertificate and r.Ready
//
// To write the configurations only once, call [Apply], or [Adopt] if a chart has
// installed them.
//
// All writes are conditional, none is made when nothing differs, and any number
// of replicas may run at once.
package cluster

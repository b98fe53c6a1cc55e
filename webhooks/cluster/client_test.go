package cluster_test

import (
	"testing"

	"k8s.io/client-go/kubernetes"

	"github.com/hookmux/hookmux/webhooks/cluster"
)

var _ cluster.Client = kubernetes.Interface(nil)

func TestAClientWithoutDiscoveryIsRefused(t *testing.T) {
	groupsOnly := struct{ cluster.Client }{newClient()}
	r := &cluster.Reconciler{Client: groupsOnly, WebHook: serving("/a"), Config: config}
	wantError(t, r.Start(t.Context()), "has no Discovery method")
}

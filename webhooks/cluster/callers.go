package cluster

import (
	"cmp"

	"github.com/hookmux/hookmux/webhooks/cluster/internal/loop"
	"github.com/hookmux/hookmux/webhooks/internal/registration"
)

// callers are the objects through which the cluster calls the webhook: its
// configurations, and the CRDs that it converts for.
type callers struct {
	client Client
	config registration.Config
	adopt  *AdoptOptions // nil: the entries are the library's to write
	crds   *CRDs         // nil: there are none
}

func (c callers) configurations() []configuration {
	return configurationsOf(c.client, c.config, *cmp.Or(c.adopt, &AdoptOptions{}))
}

func (c callers) watches() (watches []loop.Watcher) {
	for _, configuration := range c.configurations() {
		watches = append(watches, configuration.watch)
	}
	for _, crd := range c.crds.objects() {
		watches = append(watches, crd.watch)
	}
	return watches
}

// Policy is the program around package rules. Try it with no cluster:
//
//	go run ./examples/policy check examples/policy/testdata
package main

import (
	"context"
	"sync"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"

	"github.com/hookmux/hookmux/examples/policy/rules"
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli"
	"github.com/hookmux/hookmux/webhooks/simulate"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// stage is a constant, so that moving on is a release like any other.
const stage = "enforce"

func main() {
	wh := webhooks.NewWebHook(nil)
	rules.Register(wh, rules.Stages[stage], connector())
	rights := []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"}},
		{
			APIGroups: []string{"authorization.k8s.io"},
			Resources: []string{"subjectaccessreviews"},
			Verbs:     []string{"create"},
		},
	}
	cli.Main(wh, standalone.Options{Name: "policy", Namespace: "policy"}, standalone.Workload{Rules: rights})
}

// connector connects on first use, since only the command knows its cluster.
func connector() rules.Cluster {
	var once sync.Once
	var client kubernetes.Interface
	var namespaces listers.NamespaceLister
	return func(ctx context.Context) (kubernetes.Interface, listers.NamespaceLister) {
		once.Do(func() {
			config := cli.RESTConfig(ctx)
			config.QPS = -1 // or a requester could make reviews wait until they fail
			client = kubernetes.NewForConfigOrDie(config)
			namespaces = simulate.Namespaces(ctx) // check and audit have their own
			if namespaces == nil {
				factory := informers.NewSharedInformerFactory(client, 0)
				namespaces = factory.Core().V1().Namespaces().Lister()
				factory.Start(nil)
			}
		})
		return client, namespaces
	}
}

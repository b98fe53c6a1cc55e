package cluster_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	v1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// installed returns a cluster that has c, and gives no right to create a configuration.
func installed(c *v1.MutatingWebhookConfiguration) *fake.Clientset {
	client := newClient(c)
	client.PrependReactor("create", "mutatingwebhookconfigurations", func(a clienttesting.Action) (bool, runtime.Object, error) {
		return true, nil, apierrors.NewForbidden(a.GetResource().GroupResource(), "", errors.New("no such right"))
	})
	return client
}

func deleteConfiguration(t *testing.T, client *fake.Clientset) {
	t.Helper()
	check(t, client.Tracker().Delete(v1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), "", "guard"))
}

func TestEveryReplicaKnowsWhetherTheRulesAreInForce(t *testing.T) {
	for name, c := range map[string]struct {
		entries string
		adopt   *cluster.AdoptOptions
	}{"applied": {"", nil}, "adopted": {"a", &cluster.AdoptOptions{}}} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := installed(chart(c.entries))
				away := outage(client)
				leader, follower := elected(client, serving("/a")), elected(client, serving("/a"))
				leader.Adopt, follower.Adopt = c.adopt, c.adopt
				wantInForce := func(want bool) {
					t.Helper()
					pass(10 * time.Second)
					wantEqual(t, [...]bool{leader.InForce(), follower.InForce()}, [...]bool{want, want})
				}
				wantInForce(false)
				start(t, leader)
				start(t, follower)
				wantInForce(true)
				deleteConfiguration(t, client)
				wantInForce(false)
				check(t, client.Tracker().Add(chart(c.entries)))
				wantInForce(true)
				away.Store(true)
				pass(time.Hour)
				wantInForce(true)
			})
		})
	}
}

func TestAfterADeletionReadinessSaysToApplyTheInstall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := installed(chart(""))
		deleteConfiguration(t, client)
		r := elected(client, serving("/a"))
		start(t, r)
		pass(time.Minute)
		wantError(t, r.Ready(nil), `"guard" is missing, and the webhook may not create it: apply the install`)
		if strings.Contains(fmt.Sprint(r.Ready(nil)), "RBAC") {
			t.Errorf("the advice is to grant a right: %v", r.Ready(nil))
		}
		wantEqual(t, r.InForce(), false)
		check(t, client.Tracker().Add(chart("")))
		pass(10 * time.Second)
		check(t, r.Ready(nil))
	})
}

func TestEachKeptExpressionIsLoggedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient()
		release := func() (stop func(), kept func() []string) {
			logger, log := logtest.NewNullLogger()
			wh := serving("/a", "/b")
			wh.Logger = logger
			wh.SetPolicy("/a", webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")})
			return start(t, elected(client, wh)), func() (lines []string) {
				pass(10 * time.Minute)
				for _, e := range log.AllEntries() {
					if e.Message == "keeping a selector expression that someone else added" {
						lines = append(lines, fmt.Sprint(e.Data["entry"], " ", e.Data["selector"], " ", e.Data["expression"]))
					}
				}
				return lines
			}
		}
		stop, kept := release()
		wantEqual(t, kept(), nil)
		edit(t, client, func(c *v1.MutatingWebhookConfiguration) {
			team := metav1.LabelSelectorRequirement{Key: "team", Operator: metav1.LabelSelectorOpNotIn, Values: []string{"shop"}}
			for _, s := range []*metav1.LabelSelector{c.Webhooks[0].NamespaceSelector, c.Webhooks[1].ObjectSelector} {
				s.MatchExpressions = append(s.MatchExpressions, team)
			}
		})
		want := []string{"a.guard.hookmux namespaceSelector team notin (shop)", "b.guard.hookmux objectSelector team notin (shop)"}
		wantEqual(t, kept(), want)
		stop()
		_, kept = release()
		wantEqual(t, kept(), want)
	})
}

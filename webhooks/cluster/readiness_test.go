package cluster_test

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	logtest "github.com/sirupsen/logrus/hooks/test"
	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
)

func TestNoReplicaIsReadyBeforeEachTypeHasItsEntries(t *testing.T) {
	for _, slow := range []string{"validating", "mutating"} {
		synctest.Test(t, func(t *testing.T) {
			client := newClient()
			var over atomic.Bool
			client.PrependReactor("create", slow+"webhookconfigurations", func(a clienttesting.Action) (bool, runtime.Object, error) {
				return !over.Load() && !isDryRun(a), nil, errors.New("etcd is slow")
			})
			var replicas [2]*cluster.Reconciler
			for i := range replicas {
				replicas[i] = elected(client, version("/a:secrets:c /m:secrets:c", nil))
				replicas[i].Secret = &cluster.Secret{}
				start(t, replicas[i])
			}
			pass(time.Minute)
			for _, r := range replicas {
				wantError(t, r.Ready(nil), "no entries")
			}
			over.Store(true)
			pass(6 * time.Second)
			check(t, errors.Join(replicas[0].Ready(nil), replicas[1].Ready(nil)))
		})
	}
}

func TestAnAdoptingReplicaWaitsForEntriesOfEachType(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(chart(""), &v1.ValidatingWebhookConfiguration{
			ObjectMeta: chart("").ObjectMeta, Webhooks: []v1.ValidatingWebhook{{Name: "a", ClientConfig: calling("/a")}},
		})
		r := elected(client, version("/a:secrets:c /m:secrets:c", nil))
		r.Adopt = &cluster.AdoptOptions{}
		start(t, r)
		pass(time.Minute)
		wantError(t, r.Ready(nil), "no entries")
		edit(t, client, func(c *v1.MutatingWebhookConfiguration) { c.Webhooks = chart("m").Webhooks })
		pass(0)
		check(t, r.Ready(nil))
	})
}

func TestHandlersThatRegisterLateLoseNoRule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), serving("/first")
		start(t, elected(client, serving("/first", "/late")))()
		writes(client)
		var synced atomic.Bool
		r := elected(client, wh)
		r.HandlersReady = func(context.Context) error {
			return map[bool]error{false: errors.New("the cache is filling")}[synced.Load()]
		}
		start(t, r)
		pass(time.Minute)
		wantError(t, r.Ready(nil), "the cache is filling")
		mutate(wh, "/late")
		synced.Store(true)
		pass(time.Minute)
		check(t, r.Ready(nil))
		wantEqual(t, writes(client), nil)

		synced.Store(false)
		wantError(t, r.Ready(nil), "the cache is filling")
	})
}

func TestAPolicyWithNoHandlerIsOnlyWarnedOf(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logger, log := logtest.NewNullLogger()
		wh := serving("/a")
		wh.Logger = logger
		wh.SetPolicy("/misspelt", webhooks.Policy{})
		r := elected(newClient(), wh)
		start(t, r)
		pass(5 * time.Minute)
		check(t, r.Ready(nil))
		var paths []any
		for _, entry := range log.AllEntries() {
			if path, ok := entry.Data["path"]; ok {
				paths = append(paths, path)
			}
		}
		wantEqual(t, paths, []any{"/misspelt"})
	})
}

// This is for the race detector: the elector asks for the rules while the leader writes them.
func TestTheLeaseIsDeletedUnderItsLeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, wh := newClient(), serving("/a")
		wh.AddHandler("/a", schema.GroupKind{Kind: "NotInstalled"}, admissionv1.Create, func(r admissionv1.AdmissionReview) (admissionv1.AdmissionReview, error) { return r, nil })
		start(t, elected(client, wh))
		for range 10 {
			check(t, client.Tracker().Delete(coordinationv1.SchemeGroupVersion.WithResource("leases"), "system", "guard"))
			time.Sleep(time.Second)
			mutate(wh, "/b")()
			pass(5 * time.Second)
		}
		edit(t, client, empty)
		pass(0)
		wantEqual(t, names(t, client), "a")
	})
}

func TestRulesGoWithTheirNamespace(t *testing.T) {
	for _, hasLeader := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "system"}}
			client := newClient(namespace)
			start(t, elected(client, serving("/a")))()
			wantEqual(t, names(t, client), "a") // an ordinary stop leaves them
			if !hasLeader {
				leadAsTheFirstRelease(t, client)
			}
			stop := start(t, elected(client, serving("/a")))
			namespace.DeletionTimestamp = new(metav1.Now())
			check(t, client.Tracker().Update(corev1.SchemeGroupVersion.WithResource("namespaces"), namespace, ""))
			if pass(time.Second); !hasLeader {
				stop()
			}
			wantEqual(t, names(t, client), "")
		})
	}
}

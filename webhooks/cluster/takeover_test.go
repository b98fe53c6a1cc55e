package cluster_test

import (
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/manifest"
)

// died leaves the Lease as a holder does that was killed some time ago.
func died(t *testing.T, client *fake.Clientset, ago time.Duration) {
	leases := coordinationv1.SchemeGroupVersion.WithResource("leases")
	check(t, client.Tracker().Update(leases, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: "system", Name: "guard", ResourceVersion: "1"},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity: new("host_RANDOM_routes-1-1"), LeaseDurationSeconds: new(int32(10)),
			RenewTime: new(metav1.NewMicroTime(time.Now().Add(-ago))),
		},
	}, "system"))
}

func TestALeaderThatHasDiedIsNoRollout(t *testing.T) {
	for name, tc := range map[string]struct {
		ago     time.Duration
		emptied bool
		renews  bool // once more, after the new version has started
	}{
		"an expired Lease":     {ago: time.Hour},
		"empty configurations": {emptied: true},
		"both":                 {ago: time.Hour, emptied: true},
		"a last renewal":       {emptied: true, renews: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := newClient()
				start(t, elected(client, serving("/old")))()
				died(t, client, tc.ago)
				if tc.emptied {
					edit(t, client, func(c *v1.MutatingWebhookConfiguration) { c.Annotations, c.Webhooks = nil, nil })
				}
				r := elected(client, serving("/new"))
				start(t, r)
				for i := range 300 {
					if tc.renews && i == 20 {
						died(t, client, 0)
					}
					if r.Ready(nil) == nil && names(t, client) != "new" {
						t.Fatalf("it is ready, and the entries are %q", names(t, client))
					}
					pass(100 * time.Millisecond)
				}
				check(t, r.Ready(nil))
			})
		})
	}
}

func TestAStalledVersionLeavesTheLeaseToAReadyOne(t *testing.T) {
	for round := range 30 { // the election has its jitter
		synctest.Test(t, func(t *testing.T) {
			client := newClient()
			stopOld := start(t, elected(client, version("/m1:secrets:c", nil)))
			ready, stalled := elected(client, version("/m2:secrets:c", nil)), elected(client, version("/mother:secrets:c", nil))
			start(t, ready)
			start(t, stalled)
			pass(10 * time.Second)
			if stopOld(); round%2 == 0 {
				died(t, client, 0)
			}
			for range 60 {
				pass(time.Second)
				check(t, ready.Ready(nil))
			}
			wantEqual(t, names(t, client), "m2")
			wantError(t, stalled.Ready(nil), "leaves the mutating path /m2")
		})
	}
}

// withPolicy returns the version for routes, with a change to the policy of /v.
func withPolicy(routes string, change func(*webhooks.Policy)) *webhooks.WebHook {
	wh := version(routes, nil)
	policy := webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")}
	change(&policy)
	wh.SetPolicy("/v", policy)
	return wh
}

func TestAPathMayNotComeOrGoWhileAnothersPolicyChanges(t *testing.T) {
	for name, change := range map[string]func(*webhooks.Policy){
		"selector":       func(p *webhooks.Policy) { p.NamespaceSelector = manifest.ExceptNamespaces("system", "more") },
		"failure policy": func(p *webhooks.Policy) { p.FailurePolicy = v1.Ignore },
		"timeout":        func(p *webhooks.Policy) { p.Timeout = 20 * time.Second },
	} {
		for _, tc := range []struct{ old, new, want string }{
			{"/v:secrets:c", "/v:secrets:c /w:secrets:c", "/w is added for CREATE of secrets, and the policy or timeout of the validating path /v changes"},
			{"/v:secrets:c /w:secrets:c", "/v:secrets:c", "/w is dropped for CREATE of secrets, and the policy or timeout of the validating path /v changes"},
			{"/v:secrets:c", "/v:secrets:c", ""},
			{"/v:secrets:c", "/v:secrets:c /w:services:c", ""},
		} {
			t.Run(name, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					err := readinessAfterUpgrade(t, version(tc.old, nil), withPolicy(tc.new, change))
					if tc.want == "" {
						check(t, err)
					} else {
						wantError(t, err, tc.want)
					}
				})
			})
		}
	}
}

func TestAHarmlessReleaseThatStallsGoesThroughWithItsAdditionFirst(t *testing.T) {
	const old, both, next = "/m:secrets:c", "/m:secrets:c /v:secrets:c", "/v:secrets:c"
	for _, step := range [][3]string{{old, next, "release the addition first"}, {old, both}, {both, next}} {
		synctest.Test(t, func(t *testing.T) {
			err := readinessAfterUpgrade(t, version(step[0], nil), version(step[1], nil))
			if step[2] == "" {
				check(t, err)
			} else {
				wantError(t, err, step[2])
			}
		})
	}
}

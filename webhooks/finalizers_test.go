package webhooks_test

import (
	"context"
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestOnlyRemovesFinalizers(t *testing.T) {
	for name, tc := range map[string]struct {
		edit func(old, updated *corev1.Pod)
		want bool
	}{
		"one goes":             {func(_, _ *corev1.Pod) {}, true},
		"all go":               {func(_, p *corev1.Pod) { p.Finalizers = nil }, true},
		"the server's records": {func(_, p *corev1.Pod) { p.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "m"}} }, true},
		"none goes":            {func(old, p *corev1.Pod) { p.Finalizers = old.Finalizers }, false},
		"another comes":        {func(_, p *corev1.Pod) { p.Finalizers = []string{"c"} }, false},
		"a field outside T":    {func(_, p *corev1.Pod) { p.Spec.Containers[0].Image = "other" }, false},
		"a label":              {func(_, p *corev1.Pod) { p.Labels = map[string]string{"a": "b"} }, false},
		"not terminating":      {func(old, p *corev1.Pod) { old.DeletionTimestamp, p.DeletionTimestamp = nil, nil }, true},
	} {
		old := newPod()
		old.DeletionTimestamp, old.Finalizers = new(metav1.Now()), []string{"a", "b"}
		updated := old.DeepCopy()
		updated.Finalizers = []string{"b"}
		tc.edit(old, updated)
		if got := received[struct{}](t, webhooktest.Update(old, updated)).OnlyRemovesFinalizers(); got != tc.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
	wantEqual(t, received[struct{}](t, captured("pod-delete")).OnlyRemovesFinalizers(), false)
}

// link has a default of its own.
type link struct {
	TLS bool `json:"tls"`
}

func (l *link) UnmarshalJSON(data []byte) error {
	type plain link
	l.TLS = true
	return json.Unmarshal(data, (*plain)(l))
}

func TestOnlyRemovesFinalizersSeesThroughATypedClientsSpelling(t *testing.T) {
	type job struct {
		Spec struct {
			Wait      metav1.Duration             `json:"wait"`
			Note      string                      `json:"note"`
			Paused    bool                        `json:"paused"`
			Retry     *bool                       `json:"retry"`
			Since     metav1.Time                 `json:"since"`
			Resources corev1.ResourceRequirements `json:"resources"`
			Selector  *metav1.LabelSelector       `json:"selector"`
			Steps     []corev1.Container          `json:"steps"`
			Env       map[string]string           `json:"env"`
			Count     int                         `json:"count,string"`
			Link      link                        `json:"link"`
			Config    any                         `json:"config"`
		} `json:"spec"`
	}
	for specs, want := range map[[2]string]bool{
		{`"wait":"90m"`, `"wait":"1h30m0s","resources":{},"since":null`}:                                                  true,
		{``, `"wait":"0s","note":""`}:                                                                                     true,
		{`"paused":false,"steps":[],"env":{}`, ``}:                                                                        true,
		{`"resources":{"limits":{"cpu":0.5,"a":"1024Mi"}}`, `"resources":{"limits":{"a":"1Gi","cpu":"500m"}}`}:            true,
		{`"steps":[{"name":"a","future":{"x":1,"y":2}}]`, `"steps":[{"future":{"y":2,"x":1},"name":"a","resources":{}}]`}: true,
		{`"since":"2027-01-01T01:00:00+01:00"`, `"since":"2027-01-01T00:00:00Z"`}:                                         true,

		{``, `"count":"0","config":null`}:                         true,
		{`"link":{"future":1}`, `"link":{"future":1,"tls":true}`}: true,

		{`"link":{"future":1}`, `"link":{"future":2}`}:                                 false,
		{`"link":{"future":1}`, ``}:                                                    false,
		{`"link":{}`, `"link":{"future":false}`}:                                       false,
		{`"link":{"TLS":true}`, `"link":{"tls":true}`}:                                 false,
		{`"link":{"future":[{"a":1}]}`, `"link":{"future":[{}]}`}:                      false,
		{`"count":"1"`, `"count":"0"`}:                                                 false,
		{`"note":"0"`, ``}:                                                             false,
		{`"link":{}`, `"link":{"tls":false}`}:                                          false,
		{`"link":{"future":1}`, `"link":{"tls":true}`}:                                 false,
		{`"future":[1,2]`, `"future":[2,1]`}:                                           false,
		{`"future":{"a":1,"b":2}`, `"future":{"a":2,"b":1}`}:                           false,
		{`"future":[[],1]`, `"future":[[1]]`}:                                          false,
		{`"future":"1"`, `"future":1`}:                                                 false,
		{`"wait":"90m"`, `"wait":"91m"`}:                                               false,
		{`"wait":"90m"`, ``}:                                                           false,
		{`"note":"90m"`, `"note":"1h30m0s"`}:                                           false,
		{`"future":"90m"`, `"future":"1h30m0s"`}:                                       false,
		{`"future":false`, ``}:                                                         false,
		{``, `"future":{}`}:                                                            false,
		{`"future":9007199254740993`, `"future":9007199254740992`}:                     false,
		{`"retry":false`, ``}:                                                          false,
		{``, `"selector":{}`}:                                                          false,
		{``, `"env":{"A":""}`}:                                                         false,
		{``, `"config":{}`}:                                                            false,
		{``, `"resources":{"future":{}}`}:                                              false,
		{``, `"steps":[{}]`}:                                                           false,
		{`"steps":[{"name":"a","future":1}]`, `"steps":[{"name":"a"}]`}:                false,
		{`"steps":[{"name":"a"},{"name":"b"}]`, `"steps":[{"name":"b"},{"name":"a"}]`}: false,
	} {
		review := webhooktest.Update(widget(`"finalizers":["a"]`, specs[0]), widget(``, specs[1]))
		if got := received[job](t, review).OnlyRemovesFinalizers(); got != want {
			t.Errorf("from %s to %s: got %v", specs[0], specs[1], got)
		}
	}
}

func TestOnlyRemovesFinalizersSeesAnEarlierMutatorsEdit(t *testing.T) {
	var got []bool
	ask := func(_ context.Context, r *podRequest) error { got = append(got, r.OnlyRemovesFinalizers()); return nil }
	wh, old := newWebHook(), newPod()
	old.Finalizers = []string{"a"}
	for _, fn := range []func(context.Context, *podRequest) error{ask, ask, labelling("a"), ask} {
		webhooks.Mutate(wh, onPods, fn)
	}
	webhooktest.Send(t, wh, path, webhooktest.Update(old, newPod())).WantAllowed()
	wantEqual(t, got, []bool{true, true, false})
}

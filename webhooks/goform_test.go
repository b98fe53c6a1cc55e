package webhooks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestARouteCanWriteTheGoForm(t *testing.T) {
	type fleet struct {
		Spec struct {
			CPU      resource.Quantity `json:"cpu"`
			Replicas int32             `json:"replicas"`
			Mode     string            `json:"mode,omitempty"`
		} `json:"spec"`
	}
	for name, tc := range map[string]struct {
		goForm     bool
		sent, want string
	}{
		"only the edit by default": {false, `"cpu":1,"future":2`, `"cpu":1,"future":2,"mode":"packed"`},
		"the Go form":              {true, `"cpu":1,"future":2`, `"cpu":"1","future":2,"mode":"packed","replicas":0`},
		"nothing without an edit":  {true, `"cpu":1,"mode":"packed"`, `"cpu":1,"mode":"packed"`},
	} {
		t.Run(name, func(t *testing.T) {
			wh := newWebHook()
			route := onAnything
			route.WriteGoForm = tc.goForm
			webhooks.Mutate(wh, route, func(_ context.Context, r *webhooks.Request[fleet]) error {
				r.New.Spec.Mode = "packed"
				return nil
			})
			got := webhooktest.WantIdempotent(t, wh, path, webhooktest.Create(widget("", tc.sent)))
			wantEqual(t, parse[untyped](t, got.Object), parse[untyped](t, []byte(widget("", tc.want))))
		})
	}
}

func TestAValidatorCannotWriteTheGoForm(t *testing.T) {
	defer func() { wantContains(t, fmt.Sprint(recover()), "leave WriteGoForm out") }()
	route := onPods
	route.WriteGoForm = true
	webhooks.Validate(newWebHook(), route, typed[untyped](nil))
}

// Package cluster stores a digest of this text, by which a replica knows its own version's entries.
func TestThePathsEncodeAsTheThirdReleaseDid(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, webhooks.On(path, pods, create), labelling("a"))
	h := podHandler(webhooks.Mutating, typed[runtime.Object](nil))
	h.WriteGoForm = true
	wh.AddKindHandler(h)
	got, err := json.Marshal(wh.Paths()[0].Routes)
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, string(got), `[{"Path":"/hook","Resource":{"Group":"","Version":"v1","Resource":"pods"},"Kind":{"Group":"","Kind":""},"Operations":["CREATE"]},`+
		`{"Path":"/hook","Resource":{"Group":"*","Version":"v1","Resource":"*/*"},"Kind":{"Group":"","Kind":"Pod"},"Operations":["CREATE","UPDATE","CONNECT"]}]`)
}

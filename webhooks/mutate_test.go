package webhooks_test

import (
	"context"
	"testing"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

func TestAnEditInDoubtWorksAsTwoHandlers(t *testing.T) {
	type container struct {
		Image string `json:"image"`
	}
	type pod struct {
		Spec struct {
			Containers []container `json:"containers"`
		} `json:"spec"`
	}
	drop := func(p *pod) { p.Spec.Containers = p.Spec.Containers[1:] }
	add := func(p *pod) { p.Spec.Containers = append(p.Spec.Containers, container{"proxy"}) }
	mutating := func(edits ...func(*pod)) *webhooks.WebHook {
		wh := newWebHook()
		for _, edit := range edits {
			webhooks.Mutate(wh, onPods, func(_ context.Context, r *webhooks.Request[pod]) error { edit(r.New); return nil })
		}
		return wh
	}
	review := webhooktest.Create(`{"apiVersion":"v1","kind":"Pod","spec":{"containers":[{"name":"a","image":"i"},{"name":"b","image":"i"}]}}`)

	webhooktest.WantFailure(t, mutating(func(p *pod) { drop(p); add(p) }), path, review, "split the edit over two Mutate handlers")
	wantEqual(t, string(webhooktest.Send(t, mutating(drop, add), path, review).Patch),
		`[{"op":"remove","path":"/spec/containers/0"},{"op":"add","path":"/spec/containers/1","value":{"image":"proxy"}}]`)
}

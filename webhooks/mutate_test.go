package webhooks_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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

	webhooktest.Send(t, mutating(func(p *pod) { drop(p); add(p) }), path, review).WantDenied("cannot tell which item became which")
	wantEqual(t, string(webhooktest.Send(t, mutating(drop, add), path, review).Patch),
		`[{"op":"remove","path":"/spec/containers/0"},{"op":"add","path":"/spec/containers/1","value":{"image":"proxy"}}]`)
}

// A lowerCase refuses to be encoded with a capital in it, and says so with its text.
type lowerCase string

func (l lowerCase) MarshalText() ([]byte, error) {
	if strings.ToLower(string(l)) != string(l) {
		return nil, errors.New("capitals in " + string(l))
	}
	return []byte(l), nil
}

// selfEncodingRoot is a whole object that may refuse to be encoded.
type selfEncodingRoot struct {
	Text lowerCase `json:"text"`
}

func (r selfEncodingRoot) MarshalJSON() ([]byte, error) {
	text, err := r.Text.MarshalText()
	return []byte(`{"text":"` + string(text) + `"}`), err
}

// wantEditDenied wants the requester to be told reason, and only the log to hold advice.
func wantEditDenied[T any](members string, edit func(*T), reason, advice string) func(*testing.T) {
	return func(t *testing.T) {
		wh, log := newLoggedWebHook()
		webhooks.Mutate(wh, onPods, func(_ context.Context, r *webhooks.Request[T]) error { edit(r.New); return nil })
		review := webhooktest.Create(`{"apiVersion":"v1","kind":"Pod",` + members + `}`)
		result := webhooktest.Send(t, wh, path, review).WantDenied(reason)
		if strings.Contains(result.String(), advice) {
			t.Errorf("the requester got the author's advice: %s", result)
		}
		logged := logText(t, log)
		wantContains(t, logged, advice)
		if strings.Contains(logged, "PRIVATE") {
			t.Errorf("the log holds a value of the object: %s", logged)
		}
	}
}

func TestWhatARequesterCanMakeUnpatchableIsDenied(t *testing.T) {
	type variable struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	type object struct {
		Env   []variable  `json:"env"`
		Pair  [1]variable `json:"pair"`
		Ratio float64     `json:"ratio"`
		Text  lowerCase   `json:"text"`
	}
	type chain struct {
		Name string  `json:"name"`
		Next []chain `json:"next"`
	}
	setProxy := func(o *object) {
		o.Env = slices.DeleteFunc(o.Env, func(v variable) bool { return v.Name == "PROXY" })
		o.Env = append(o.Env, variable{"PROXY", "ours"})
	}
	wrapEach := func(c *chain) {
		for ; c.Next != nil; c = &c.Next[0].Next[0] {
			c.Next = []chain{{Name: "wrapper", Next: c.Next}}
		}
	}
	for name, test := range map[string]func(*testing.T){
		"an item in doubt": wantEditDenied(`"env":[{"name":"PROXY","value":"PRIVATE"},{"name":"PROXY","valueFrom":{}}]`, setProxy,
			"the webhook does not know the field env[1].valueFrom", "split the edit over two Mutate handlers"),
		"more items than the type holds": wantEditDenied(`"pair":[{"name":"a"},{"name":"PRIVATE"}]`, func(o *object) { o.Pair[0].Value = "v" },
			"pair: the handler's type drops or reorders items", "use a plain slice"),
		"too many nested moves": wantEditDenied(strings.Repeat(`"name":"PRIVATE","next":[{`, 20)+strings.Repeat("}]", 20), wrapEach,
			"more than 16 items were moved", "edit nested items in place"),
		"a number that JSON lacks": wantEditDenied(`"ratio":0`, func(o *object) { o.Ratio = 1 / o.Ratio },
			"cannot be written as JSON", "such as NaN"),
		"a value that refuses to be encoded": wantEditDenied(`"text":"PRIVATE"`, func(o *object) { o.Text += "x" },
			"capitals in PRIVATEx", "such as NaN"),
		"an object that refuses to be encoded": wantEditDenied(`"text":"PRIVATE"`, func(o *selfEncodingRoot) { o.Text += "x" },
			"capitals in PRIVATEx", "such as NaN"),
	} {
		t.Run(name, test)
	}
}

func TestAMutatorThatLeavesNoObjectFails(t *testing.T) {
	wh := newWebHook()
	webhooks.Mutate(wh, onPods, func(_ context.Context, r *webhooks.Request[unstructured.Unstructured]) error {
		r.New.Object = nil
		return nil
	})
	webhooktest.WantFailure(t, wh, path, createPod(), "left no object")
}

package conversion_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

type (
	common struct {
		Enabled bool            `json:"enabled,omitempty"`
		Every   metav1.Duration `json:"every,omitempty"`
		Tags    []string        `json:"tags"`
	}
	oldStep struct {
		Command string `json:"command"`
		Retries int    `json:"retries,omitempty"`
	}
	newStep struct {
		Run     string `json:"run"`
		Retries int    `json:"retries,omitempty"`
	}
	jobV1 struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			common
			Steps  []oldStep `json:"steps,omitempty"`
			Limits *struct {
				Max int `json:"max"`
			} `json:"limits,omitempty"`
		} `json:"spec"`
	}
	jobV2 struct {
		metav1.ObjectMeta `json:"metadata"`
		Spec              struct {
			common
			Steps []newStep `json:"steps,omitempty"`
			Max   int       `json:"max,omitempty"`
			Owner string    `json:"owner"`
		} `json:"spec"`
	}
)

// convertJob converts from v1, and returns the result less its head, or the failure.
func convertJob(t *testing.T, members, version string, edit func(*jobV2)) string {
	h, _ := newHandler()
	hub := gadgetHub.GroupVersion().WithKind("Job")
	conversion.Add(h, hub, "v1", func(_ context.Context, in *jobV1, out *jobV2) error {
		out.Spec.common = in.Spec.common
		for _, s := range in.Spec.Steps {
			out.Spec.Steps = append(out.Spec.Steps, newStep{s.Command, s.Retries})
		}
		if in.Spec.Limits != nil {
			out.Spec.Max = in.Spec.Limits.Max
		}
		edit(out)
		return nil
	}, func(context.Context, *jobV2, *jobV1) error { return nil })
	whole := func(_ context.Context, in, out *jobV2) error { *out = *in; return nil }
	conversion.Add(h, hub, "v3", whole, whole)
	var answer struct {
		Response struct {
			Result           metav1.Status
			ConvertedObjects []map[string]json.RawMessage
		}
	}
	body := post(h, reviewOf("v1", "example.com/"+version, `{"apiVersion":"example.com/v1","kind":"Job","metadata":{"name":"a"},`+members+`}`)).Body
	if err := json.Unmarshal(body.Bytes(), &answer); err != nil {
		t.Fatal(err)
	}
	if len(answer.Response.ConvertedObjects) == 0 {
		return answer.Response.Result.Message
	}
	object := answer.Response.ConvertedObjects[0]
	for _, name := range []string{"apiVersion", "kind", "metadata"} {
		delete(object, name)
	}
	text, _ := json.Marshal(object)
	return string(text)
}

func TestWhatAFunctionDoesNotChangeIsKept(t *testing.T) {
	nothing := func(*jobV2) {}
	for name, tc := range map[string]struct {
		sent, want string
		edit       func(*jobV2)
	}{
		"spellings and explicit zeros": {`"spec":{"enabled":false,"every":"90m","steps":[{"command":"a","retries":0}]}`,
			`{"spec":{"enabled":false,"every":"90m","steps":[{"run":"a","retries":0}],"owner":""}}`, nothing},
		"an empty list":                             {`"spec":{"tags":[],"steps":[]}`, `{"spec":{"tags":[],"steps":[],"owner":""}}`, nothing},
		"fields that neither type knows":            {`"spec":{"future":1},"status":{"ready":true}`, `{"spec":{"future":1,"owner":""},"status":{"ready":true}}`, nothing},
		"a field that only the result's type knows": {`"spec":{"owner":"o","max":3}`, `{"spec":{"owner":"o","max":3}}`, nothing},
		"unless the function sets it":               {`"spec":{"owner":"o","max":3,"limits":{"max":4}}`, `{"spec":{"owner":"o","max":4}}`, nothing},
		"unknown fields on their items": {`"spec":{"steps":[{"command":"a","future":1},{"command":"b","future":2}]}`,
			`{"spec":{"steps":[{"run":"b","future":2},{"run":"a","future":1}],"owner":""}}`, func(j *jobV2) { slices.Reverse(j.Spec.Steps) }},
		"edits to what the result shares with the input": {`"spec":{"enabled":true,"tags":["a"]}`, `{"spec":{"enabled":false,"tags":["b"],"owner":""}}`,
			func(j *jobV2) { j.Spec.Enabled, j.Spec.Tags[0] = false, "b" }},
		"no null": {`"spec":{"tags":["a"]}`, `{"spec":{"owner":""}}`, func(j *jobV2) { j.Spec.Tags = nil }},
	} {
		t.Run(name, func(t *testing.T) {
			for _, version := range []string{"v2", "v3"} {
				wantJSON(t, []byte(convertJob(t, tc.sent, version, tc.edit)), tc.want)
			}
		})
	}
}

func TestWhatWouldBeLostOrRefusedFails(t *testing.T) {
	annotate := func(size int, keys ...string) func(*jobV2) {
		return func(j *jobV2) {
			for _, key := range keys {
				metav1.SetMetaDataAnnotation(&j.ObjectMeta, key, strings.Repeat("private ", size/8))
			}
		}
	}
	for want, tc := range map[string]struct {
		sent string
		edit func(*jobV2)
	}{
		"spec.limits.future would be lost":                          {`"spec":{"limits":{"max":1,"future":"private"}}`, func(*jobV2) {}},
		"spec.steps[0].future would be lost":                        {`"spec":{"steps":[{"command":"a","future":1}]}`, func(j *jobV2) { j.Spec.Steps = nil }},
		"spec.steps[1].future would be lost":                        {`"spec":{"steps":[{"command":"a"},{"command":"b","future":1}]}`, func(j *jobV2) { j.Spec.Steps = j.Spec.Steps[:1] }},
		`refuse the label "a": a valid label`:                       {`"spec":{}`, func(j *jobV2) { j.Labels = map[string]string{"a": "private value"} }},
		`refuse the annotation "a b": name part`:                    {`"spec":{}`, annotate(8, "a b")},
		"refuse the annotations: may not be more than 262144 bytes": {`"spec":{}`, annotate(200_000, "a", "b")},
	} {
		if got := convertJob(t, tc.sent, "v2", tc.edit); !strings.Contains(got, want) || strings.Contains(got, "private") {
			t.Errorf("got %.300s, want a failure with %s", got, want)
		}
	}
}

package conversion_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestAFieldThatOnlyTheTargetAlwaysWritesIsWritten(t *testing.T) {
	type (
		limits struct {
			Max int `json:"max,omitempty"`
		}
		optional struct {
			Size   int             `json:"size,omitempty"`
			Name   string          `json:"name,omitempty"`
			On     bool            `json:"on,omitzero"`
			Every  metav1.Duration `json:"every,omitzero"`
			Limits limits          `json:"limits,omitempty"`
			Tags   []string        `json:"tags,omitempty"`
		}
		required struct {
			Size   int             `json:"size"`
			Name   string          `json:"name"`
			On     bool            `json:"on"`
			Every  metav1.Duration `json:"every"`
			Limits limits          `json:"limits"`
			Tags   []string        `json:"tags"`
		}
	)
	require := func(o optional) required { return required(o) }
	const zeros = `{"every":"0s","limits":{},"name":"","on":false,"size":0}`
	wantSpec(t, `{}`, require, `"spec":`+zeros)
	wantSpec(t, `{"size":null,"limits":null}`, require, `"spec":`+zeros)
	wantSpec(t, `[{}]`, func(o []optional) []required { return []required{required(o[0])} }, `"spec":[`+zeros+`]`)

	const spelled = `{"every":"0m","limits":{"future":1},"name":"a","on":false,"size":0,"tags":[]}`
	wantSpec(t, spelled, require, `"spec":`+spelled)

	// A field that the source always writes too is left as it arrived, and so is one that the target may omit.
	wantSpec(t, `{}`, func(r required) required { return r }, `"spec":{}`)
	wantSpec(t, `{}`, func(r required) optional { return optional(r) }, `"spec":{}`)
	wantSpec(t, `{}`, func(o optional) optional { o.Every.Duration = time.Hour; return o }, `"spec":{"every":"1h0m0s"}`)
}

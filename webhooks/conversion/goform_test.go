package conversion_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

func TestALinkCanWriteTheGoForm(t *testing.T) {
	h := &conversion.Handler{}
	conversion.AddTypes(h, conversion.Link{
		Hub: gadgetHub, HubType: reflect.TypeFor[jobV2](), SpokeVersion: "v1", SpokeType: reflect.TypeFor[jobV1](),
		ToHub: func(_ context.Context, in, out any) error {
			from, to := in.(*jobV1), out.(*jobV2)
			to.Spec.common = from.Spec.common
			for _, s := range from.Spec.Steps {
				to.Spec.Steps = append(to.Spec.Steps, newStep{s.Command, s.Retries})
			}
			return nil
		},
		FromHub:     func(context.Context, any, any) error { return nil },
		WriteGoForm: true,
	})
	const rest = `"every":"0s","tags":null,"owner":""`
	for spec, want := range map[string]string{
		``:                                 rest,
		`"enabled":false,"steps":[],"x":0`: rest + `,"x":0`,
		`"enabled":false,"steps":[]`:       rest,
		`"every":"90m","tags":[],"x":0`:    `"every":"1h30m0s","tags":[],"owner":"","x":0`,
		`"steps":[{"command":"a","retries":0,"x":1}]`: rest + `,"steps":[{"run":"a","x":1}]`,
		// Only the result's type has these two.
		`"owner":"ann","max":3`: `"every":"0s","tags":null,"owner":"ann","max":3`,
	} {
		object := func(version, spec string) string {
			return `{"apiVersion":"example.com/` + version + `","kind":"Gadget","metadata":{"name":"a","x":1},"spec":{` + spec + `}}`
		}
		wantJSON(t, post(h, reviewOf("v1", "example.com/v2", object("v1", spec))).Body.Bytes(), success(object("v2", want)))
	}
}

func TestALinkCanSkipTheHub(t *testing.T) {
	h := &conversion.Handler{}
	direct, usual := gadgetLink(), gadgetLink()
	usual.SpokeVersion = "v3"
	direct.ToSpoke = func(_ context.Context, in, out any) error {
		out.(*gadgetV1).Spec.Size = -in.(*gadgetV1).Spec.Size
		return nil
	}
	conversion.AddTypes(h, direct)
	conversion.AddTypes(h, usual)
	object := func(version, size string) string {
		return `{"apiVersion":"example.com/` + version + `","kind":"Gadget","metadata":{"name":"a"},"spec":{"size":` + size + `}}`
	}
	wantJSON(t, post(h, reviewOf("v1", "example.com/v3", object("v1", "3"))).Body.Bytes(), success(object("v3", "-3")))
	wantJSON(t, post(h, reviewOf("v1", "example.com/v1", object("v3", "3"))).Body.Bytes(), success(object("v1", "3")))
}

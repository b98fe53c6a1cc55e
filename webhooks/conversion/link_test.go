package conversion_test

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/hookmux/hookmux/webhooks/conversion"
)

func gadgetLink() conversion.Link {
	return conversion.Link{
		Hub: gadgetHub, HubType: reflect.TypeFor[gadgetV2](),
		SpokeVersion: "v1", SpokeType: reflect.TypeFor[gadgetV1](),
		ToHub: func(_ context.Context, in, out any) error {
			out.(*gadgetV2).Count = in.(*gadgetV1).Spec.Size
			return nil
		},
		FromHub: func(_ context.Context, in, out any) error {
			out.(*gadgetV1).Spec.Size = in.(*gadgetV2).Count
			return nil
		},
	}
}

func TestTypesThatAreKnownAtRunTimeConvertBothWays(t *testing.T) {
	const (
		spoke = `{"apiVersion":"example.com/v1","kind":"Gadget","metadata":{"name":"a"},"spec":{"size":3}}`
		hub   = `{"apiVersion":"example.com/v2","kind":"Gadget","metadata":{"name":"a"},"count":3}`
	)
	h := &conversion.Handler{}
	conversion.AddTypes(h, gadgetLink())
	wantJSON(t, post(h, reviewOf("v1", "example.com/v2", spoke)).Body.Bytes(), success(hub))
	wantJSON(t, post(h, reviewOf("v1", "example.com/v1", hub)).Body.Bytes(), success(spoke))
}

func TestMistakesInALinkPanic(t *testing.T) {
	for mend, spoil := range map[string]func(*conversion.Link){
		"set HubType and SpokeType": func(l *conversion.Link) { l.SpokeType = nil },
		"T in a Link":               func(l *conversion.Link) { l.HubType = reflect.PointerTo(l.HubType) },
		"pass both directions":      func(l *conversion.Link) { l.FromHub = nil },
	} {
		t.Run(mend, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, mend) {
					t.Errorf("got %s, want a panic with %q", got, mend)
				}
			}()
			link := gadgetLink()
			spoil(&link)
			conversion.AddTypes(&conversion.Handler{}, link)
		})
	}
}

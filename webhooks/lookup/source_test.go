package lookup_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestATypeWithOnlyMetadataGetsNoMoreAndKeepsItsKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster()
		c.writeUnseen("listed", `{"a":"`+strings.Repeat("a", 1000)+`"}`)
		r := startAs[metav1.PartialObjectMetadata](t, c)
		if c.sent > 500 {
			t.Errorf("the list had %d bytes", c.sent)
		}
		c.writeUnseen("newer", "{}")
		for _, name := range []string{"listed", "newer"} {
			object, err := r.objects.Get(t.Context(), "a", name)
			wantEqual(t, []any{object.Name, object.APIVersion, object.Kind, err}, []any{name, "v1", "ConfigMap", nil})
		}
	})
}

func TestEveryOtherTypeGetsWholeObjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster("a")
		untyped, _ := startAs[map[string]any](t, c).objects.Get(t.Context(), "a", "a")
		wantEqual(t, fmt.Sprint((*untyped)["kind"], (*untyped)["data"]), "ConfigMapmap[version:1]")
		own, _ := startAs[decodingItself](t, c).objects.Get(t.Context(), "a", "a")
		wantText(t, own.text, `"data":{"version":"1"}`)
	})
}

type decodingItself struct{ text string }

func (d *decodingItself) UnmarshalJSON(text []byte) error {
	d.text = string(text)
	return nil
}

// decoded gets a value for each object that is decoded as a counted.
var decoded chan struct{}

type counted struct{}

func (*counted) UnmarshalJSON([]byte) error {
	decoded <- struct{}{}
	return nil
}

// No page is held in memory, however large the API server makes it.
func TestAnObjectIsDecodedBeforeTheRestOfItsPageArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		decoded = make(chan struct{}, 1)
		c := newCluster()
		c.fail(func(r *http.Request) (*http.Response, error) {
			return streaming(r, func(w io.Writer) {
				_, _ = io.WriteString(w, `{"kind":"ConfigMapList","items":[`+configMap("a", "first")+",")
				<-r.Context().Done()
			}), nil
		}, "list")
		startAs[counted](t, c)
		wantEqual(t, len(decoded), 1)
	})
}

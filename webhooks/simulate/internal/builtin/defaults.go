package builtin

import (
	"maps"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/hookmux/hookmux/webhooks/internal/defaulting"
	"github.com/hookmux/hookmux/webhooks/internal/poddefaults"
)

var filler = newFiller()

func newFiller() *defaulting.Filler {
	all := poddefaults.Constants()
	maps.Copy(all, constants)
	return &defaulting.Filler{Constants: all, Dependent: fillDependent}
}

// Default fills in the defaults of object, as the API server does when it reads the
// object, and again after each patch.
func Default(object runtime.Object) { filler.Fill(object) }

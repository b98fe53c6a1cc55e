package lookup

import (
	"io"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestHowLongAFullTableIsReadWhileItsWatchFails(t *testing.T) {
	for cause, want := range map[error]time.Duration{
		apierrors.NewForbidden(schema.GroupResource{}, "", io.EOF): 0,
		apierrors.NewNotFound(schema.GroupResource{}, ""):          0,
		apierrors.NewUnauthorized(""):                              61 * time.Second,
		apierrors.NewInternalError(io.EOF):                         61 * time.Second,
		errNoAnswer:                                                61 * time.Second,
		io.EOF:                                                     61 * time.Second,
	} {
		start := time.Now()
		now := start
		h := health{filled: true}.behind(cause, now)
		for h.trouble(now) == nil && now.Sub(start) < time.Hour {
			now = now.Add(time.Second)
			h = h.behind(cause, now)
		}
		if got := now.Sub(start); got != want {
			t.Errorf("%v: read for %s, want %s", cause, got, want)
		}
	}
}

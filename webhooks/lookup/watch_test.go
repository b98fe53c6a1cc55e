package lookup

import (
	"io"
	"testing"
	"testing/synctest"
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
		io.EOF:                                                     61 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			var w watched
			w.filled.Store(true)
			start := time.Now()
			for w.note(cause); w.trouble() == nil && time.Since(start) < time.Hour; w.note(cause) {
				time.Sleep(time.Second)
			}
			if got := time.Since(start); got != want {
				t.Errorf("%v: read for %s, want %s", cause, got, want)
			}
			w.note(nil)
			if err := w.trouble(); err != nil {
				t.Errorf("%v: with a new watch, got %v", cause, err)
			}
		})
	}
}

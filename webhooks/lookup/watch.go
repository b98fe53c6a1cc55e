package lookup

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/sirupsen/logrus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
)

const (
	// minPause is the wait after a failure. It doubles, up to maxPause, until a watch succeeds.
	minPause = 250 * time.Millisecond
	maxPause = 3 * time.Second

	// watchTime is how long a watch lasts. One that has gone silent looks like one with nothing to
	// report, until it fails to end. So this and the slack have to stay well within the grace.
	watchTime = 30 * time.Second
	// trialTime is how long a watch lasts after a failure. Only its end shows that the table is
	// current again: a watch opens even if its version has expired, or if a proxy then passes nothing on.
	trialTime = time.Second
)

// A watched is a declaration's table, and what keeps it current.
//
// client-go's reflector would not do. It waits for up to a minute after a failure, while
// requests fail here, and takes an API server that times out for one with nothing to report.
type watched struct {
	source source
	table  table
	health atomic.Pointer[health]
	// failedAsks is for the log of Get.
	failedAsks diag.Throttle

	// The rest belongs to run.
	canResume      bool
	version        string // of the last list or event
	pause          time.Duration
	forbiddenSince time.Time
	lastWarning    warning
}

type warning struct {
	reason metav1.StatusReason
	at     time.Time
	stands bool // no recovery has been logged since
}

// A mistake is an error that waiting would not mend.
type mistake struct{ error }

func newWatched(d *declaration, client rest.Interface) *watched {
	w := &watched{source: source{client: client, declared: d}, pause: minPause}
	w.health.Store(&health{})
	return w
}

// run returns nil when ctx ends.
func (w *watched) run(ctx context.Context) error {
	defer w.noteStopped()
	for {
		began := time.Now()
		err := w.advance(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err == nil {
			w.noteCurrent()
			continue
		}
		if fatal := w.fatal(err); fatal != nil {
			return fatal
		}
		w.noteBehind(err, began)
		w.wait(ctx, err)
	}
}

// advance watches once, or lists if it has to. If it returns nil, the table is current.
func (w *watched) advance(ctx context.Context) error {
	if w.canResume {
		return w.watch(ctx)
	}
	if w.health.Load().isStarting() {
		if err := w.source.probe(ctx); err != nil {
			return err
		}
	}
	objects, version, err := w.source.list(ctx)
	if err != nil {
		return err
	}
	w.table.replace(objects)
	w.version = version
	w.canResume = true
	return nil
}

func (w *watched) watch(ctx context.Context) error {
	duration := watchTime
	if w.health.Load().lastErr != nil {
		duration = trialTime
	}
	err := w.source.watch(ctx, w.version, duration, w.apply)
	if err == nil {
		w.pause = minPause
	}
	if isExpired(err) || apierrors.IsNotFound(err) || isUnreadable(err) {
		w.canResume = false
	}
	return err
}

// isExpired reports whether the API server lacks the resource version or the continue token that it was given.
func isExpired(err error) bool {
	return apierrors.IsResourceExpired(err) || apierrors.IsGone(err) ||
		apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge)
}

// isUnreadable reports whether an event has arrived, and is past the decoder's limit on nesting or is
// no JSON. A resumed watch would meet it again, even after its object has been deleted.
func isUnreadable(err error) bool {
	_, isSyntax := errors.AsType[*jsontext.SyntacticError](err)
	return isSyntax && !errors.Is(err, io.ErrUnexpectedEOF)
}

// apply takes only the version from a bookmark.
func (w *watched) apply(change watch.EventType, object []byte) error {
	var head struct {
		Metadata struct {
			Namespace       string `json:"namespace"`
			Name            string `json:"name"`
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
	}
	err := codec.Unmarshal(object, &head)
	if err != nil {
		return err
	}
	switch change {
	case watch.Added, watch.Modified:
		err = w.source.store(&w.table, object)
	case watch.Deleted:
		w.table.delete(key{head.Metadata.Namespace, head.Metadata.Name})
	case watch.Bookmark:
	default:
		err = errors.New("the answer is not a watch")
	}
	if err == nil {
		w.version = head.Metadata.ResourceVersion
	}
	return err
}

// fatal returns the error that ends the Cache, if err is one. A right that is lost
// after the start is not: the replica still has other rules to answer for.
func (w *watched) fatal(err error) error {
	if m, ok := errors.AsType[mistake](err); ok {
		return m.error
	}
	switch {
	case !apierrors.IsForbidden(err) || !w.health.Load().isStarting():
		w.forbiddenSince = time.Time{}
	case w.forbiddenSince.IsZero():
		w.forbiddenSince = time.Now()
	case time.Since(w.forbiddenSince) > grace:
		return missingRight(err)
	}
	return nil
}

// wait pauses after err, for longer if the API server has asked for that.
func (w *watched) wait(ctx context.Context, err error) {
	seconds, _ := apierrors.SuggestsClientDelay(err)
	retryAfter := min(time.Duration(seconds)*time.Second, grace)
	select {
	case <-time.After(wait.Jitter(max(w.pause, retryAfter), 0.2)):
	case <-ctx.Done():
	}
	w.pause = min(2*w.pause, maxPause)
}

func (w *watched) noteCurrent() {
	w.health.Store(&health{filled: true})
	if w.lastWarning.stands {
		w.lastWarning.stands = false
		w.logger().Info("a look-up follows its objects again")
	}
}

// noteStopped starts the grace, in which a server can drain.
func (w *watched) noteStopped() {
	if h := w.health.Load(); h.filled {
		w.health.Store(new(h.behind(errors.New("Cache.Start has returned"), time.Now())))
	}
}

// noteBehind records the failure of a list or a watch.
func (w *watched) noteBehind(err error, began time.Time) {
	since := time.Now()
	if errors.Is(err, errSilent) {
		since = began
	}
	before := w.health.Load()
	after := before.behind(err, since)
	w.health.Store(&after)

	// The API server forgets old versions, and ends a watch now and then, as a matter of course.
	isRoutine := isExpired(err) || errors.Is(err, errEndedEarly)
	if trouble := after.trouble(); trouble != nil {
		w.warn(trouble)
	} else if !isRoutine {
		w.warn(err)
	}
}

// warn logs a cause that lasts once a minute.
func (w *watched) warn(cause error) {
	reason := apierrors.ReasonForError(cause)
	if reason == w.lastWarning.reason && time.Since(w.lastWarning.at) < time.Minute {
		return
	}
	w.lastWarning = warning{reason: reason, at: time.Now(), stands: true}
	w.logger().WithField("cause", cause.Error()).Warn("a look-up cannot follow its objects")
}

func (w *watched) logger() *logrus.Entry {
	d := w.source.declared
	return diag.Logger(d.wh.Logger).WithField("objects", d.String())
}

package lookup

import (
	"cmp"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// maxStaleness is how long a full table is still read while it cannot be kept current. That
// covers a restart of the API server, during which nothing is written either.
const maxStaleness = time.Minute

// health says whether a table can be trusted. Readiness and look-ups each read it as one value, so they agree.
type health struct {
	filled bool
	// behindSince is when the table stopped following the cluster. It is zero from a complete list until a failure.
	behindSince time.Time
	// lastErr is the latest failure since then.
	lastErr error
}

// behind returns the health of a table whose list or watch has failed.
func (h health) behind(err error, since time.Time) health {
	h.behindSince = cmp.Or(h.behindSince, since)
	h.lastErr = err
	return h
}

// trouble says why the table must not be read.
func (h health) trouble(now time.Time) error {
	isStale := !h.behindSince.IsZero() && now.Sub(h.behindSince) > maxStaleness
	switch err := h.lastErr; {
	case apierrors.IsForbidden(err):
		return missingRight(err)
	case !h.filled && err == nil:
		return errors.New("the cache is not filled yet")
	case !h.filled:
		return errors.Wrap(err, "the cache is not filled yet")
	case isStale || apierrors.IsNotFound(err):
		return errors.Wrap(err, "the cache is out of date")
	default:
		return nil
	}
}

func missingRight(forbidden error) error {
	return errors.Wrap(forbidden, "a right is missing (grant get, list and watch, as standalone.Install does)")
}

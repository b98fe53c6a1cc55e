package lookup

import (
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
	// lastErr is that of the last list or watch, and failingSince when such errors began.
	lastErr      error
	failingSince time.Time
}

// after returns the health once a list or a watch has returned err.
func (h health) after(err error, now time.Time) health {
	if h.lastErr == nil {
		h.failingSince = now
	}
	h.lastErr = err
	return h
}

// trouble says why the table must not be read.
func (h health) trouble(now time.Time) error {
	switch err := h.lastErr; {
	case err == nil && h.filled:
		return nil
	case err == nil:
		return errors.New("the cache is not filled yet")
	case apierrors.IsForbidden(err):
		return missingRight(err)
	case !h.filled:
		return errors.Wrap(err, "the cache is not filled yet")
	case apierrors.IsNotFound(err) || now.Sub(h.failingSince) > maxStaleness:
		return errors.Wrap(err, "the cache is out of date")
	default:
		return nil
	}
}

func missingRight(forbidden error) error {
	return errors.Wrap(forbidden, "a right is missing (grant get, list and watch, as standalone.Install does)")
}

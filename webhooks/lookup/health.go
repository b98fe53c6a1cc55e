package lookup

import (
	"cmp"
	"time"

	"github.com/pkg/errors"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// grace is how long a full table is still read while it cannot be kept current, and how long a refusal
// has to last to be believed. That covers a restart of the API server, during which nothing is
// written either, and which answers 403 for a moment as it starts.
const grace = time.Minute

// health says whether a table can be trusted. Readiness and look-ups each read it as one value, so they agree.
type health struct {
	filled bool
	// absent says that the cluster has not served the resource at some time, and the table has not been filled since.
	absent bool
	// behindSince is when the table stopped following the cluster. It is zero while the table is current.
	behindSince time.Time
	// lastErr is the latest failure since then.
	lastErr error
}

// behind returns the health of a table whose list or watch has failed.
func (h health) behind(err error, since time.Time) health {
	h.behindSince = cmp.Or(h.behindSince, since)
	h.lastErr = err
	if apierrors.IsNotFound(err) {
		h.filled = false
		h.absent = true
	}
	return h
}

// isStarting holds until the first list has succeeded, or has found no such resource.
func (h health) isStarting() bool { return !h.filled && !h.absent }

// trouble says why the table must not be read.
func (h health) trouble() error {
	switch err := h.lastErr; {
	case h.filled && (err == nil || time.Since(h.behindSince) <= grace):
		return nil
	case err == nil:
		return errors.New("the cache is not filled yet")
	case apierrors.IsForbidden(err):
		return missingRight(err)
	case apierrors.IsNotFound(err):
		return errors.Wrap(err, "the cluster does not serve the resource")
	case !h.filled:
		return errors.Wrap(err, "the cache is not filled yet")
	default:
		return errors.Wrap(err, "the cache is out of date")
	}
}

func missingRight(forbidden error) error {
	return errors.Wrap(forbidden, "a right is missing (grant get, list and watch, as standalone.Install does)")
}

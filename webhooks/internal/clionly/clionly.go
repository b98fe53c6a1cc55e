// Package clionly has what check and audit need of package simulate, and users have no use for.
//
//	clionly.Of(&request).Paths = paths
package clionly

import (
	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/internal/userfile"
)

// A Part is embedded in an exported struct, and adds nothing to what that exports.
type Part[T any] struct{ value T }

func (p *Part[T]) part() *T { return &p.value }

// Of returns the Part of a *simulate.Options, a *simulate.Cluster or a *simulate.Request.
func Of[T any](whole interface{ part() *T }) *T { return whole.part() }

// Options is the Part of simulate.Options.
type Options struct {
	// Incoming are the manifests that are applied together. Look-ups find them, applied to any
	// of the cluster's objects with the same name. Sending one that changes nothing gives
	// OutcomeUnchanged, and it is an error if two are for one of the cluster's objects.
	Incoming []userfile.Document
	// Lookups, if set, answers the look-ups in place of the objects, the Namespaces and Incoming.
	Lookups *snapshot.Snapshot
	// MetadataOnly saves time: a result's objects have only their kind, namespace, name, labels
	// and annotations. But if a denied object may differ from its manifest, Object is whole.
	MetadataOnly bool
}

// Cluster is the Part of simulate.Cluster. It is only to be read.
type Cluster struct {
	// Lookups is what handlers read.
	Lookups *snapshot.Snapshot
	// Unsupplied are the look-ups for which the cluster has no object.
	Unsupplied []mounts.Dependency
}

// Request is the Part of simulate.Request.
type Request struct {
	// Paths, if set, are the only ones that take part.
	Paths []string
}

// OutcomeUnchanged is that of a manifest for which kubectl would send nothing.
const OutcomeUnchanged webhooks.Outcome = "unchanged"

// An UnknownError refuses a field or a built-in kind that a newer cluster may have.
type UnknownError string

func (e UnknownError) Error() string { return string(e) }

package cli

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

// unsuppliedReads has the look-ups for which --with has no object, and whether a rule has read each.
// Such a rule passes what a cluster, which has the objects, may deny.
type unsuppliedReads map[mounts.Dependency]*atomic.Bool

func unsuppliedReadsOf(wh *webhooks.WebHook, cluster *simulate.Cluster) unsuppliedReads {
	reads := unsuppliedReads{}
	for _, d := range clionly.Of(cluster).Unsupplied {
		reads[d] = &atomic.Bool{}
	}
	if exceptions := mounts.Of(wh).Exceptions(); exceptions != nil {
		delete(reads, exceptions.Dependency()) // with none, every rule is enforced
	}
	return reads
}

func (reads unsuppliedReads) note(d mounts.Dependency) {
	if wasRead := reads[d]; wasRead != nil {
		wasRead.Store(true)
	}
}

// advice has a line for each resource that was read.
func (reads unsuppliedReads) advice() (lines []string) {
	for d, wasRead := range reads {
		if !wasRead.Load() {
			continue
		}
		resource, namespace := d.Reads()
		where := "-A"
		if namespace != "" {
			where = "-n " + namespace
		}
		lines = append(lines, fmt.Sprintf("a rule read %s, of which --with has none: add the output of kubectl get %[1]s %s -o yaml",
			resource.GroupResource(), where))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

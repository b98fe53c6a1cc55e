package cli

import (
	"context"
	"fmt"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cli/internal/report"
	"github.com/hookmux/hookmux/webhooks/internal/clionly"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/internal/snapshot"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

// noteIgnoredExceptions leaves the exit status alone, since the rules are then enforced.
func noteIgnoredExceptions(ctx context.Context, wh *webhooks.WebHook, cluster *simulate.Cluster, to *report.Report) {
	exceptions := mounts.Of(wh).Exceptions()
	if exceptions == nil {
		return
	}
	faults, err := exceptions.Faults(snapshot.With(ctx, clionly.Of(cluster).Lookups))
	if err != nil {
		to.AddNote("cannot read the exceptions, so every rule is enforced: " + err.Error())
	}
	for _, fault := range faults {
		to.AddNote(fmt.Sprintf("the exception %s is ignored: %s", fault.Name, fault.Problem))
	}
}

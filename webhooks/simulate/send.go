package simulate

import (
	"cmp"
	"context"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/simulate/internal/builtin"
)

// Send returns what the cluster would do with request. An error means that it cannot
// tell, as for a kind that needs its CRD, or that the API server itself would refuse the
// object. An object that no path would be called for is never an error, unless no
// cluster serves its apiVersion, or it may have a misspelt kind: see [Options.AllowUnknownFields].
func (c *Cluster) Send(ctx context.Context, request Request) (*Result, error) {
	if result, err := c.settleIncoming(ctx, request); result != nil || err != nil {
		return result, err
	}
	live := c.updatedBy(ctx, request)
	r, err := c.begin(ctx, request, live)
	if err != nil {
		return nil, err
	}
	result, err := r.finish()
	if err != nil || r.namespace == "" {
		return result, err
	}
	return c.gravestUnder(ctx, r.namespaceState, request, live, result)
}

// finish takes a request that has begun through the API server's steps, in their order.
func (r *run) finish() (*Result, error) {
	r.result.Operation = r.request.Operation
	r.result.Outcome = webhooks.OutcomeUnmatched
	var err error
	if !r.request.Stored {
		err = r.admit()
	}
	if err == nil {
		err = r.validate()
	}
	if err := cmp.Or(r.ctx.Err(), err); err != nil {
		return nil, err
	}
	r.keepDeniedObject()
	return &r.result, nil
}

// admit does all that comes before the validators.
func (r *run) admit() error {
	if r.creates() {
		clearServerFields(r.object.editMetadata())
		builtin.Admit(r.object.edit())
	}
	if err := r.mutate(); err != nil {
		return err
	}
	if r.result.Status != nil || !r.writesObject() {
		return nil
	}
	return r.prepare()
}

package webhooks_test

import (
	"context"
	"testing"

	"github.com/pkg/errors"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

type next = func(context.Context) webhooks.Result

func TestMiddlewareSeesTheRequestAndItsOutcome(t *testing.T) {
	for want, handler := range map[webhooks.Outcome]webhooks.Handler{
		webhooks.OutcomeAllowed: allow, webhooks.OutcomePatched: patching(addLabels), webhooks.OutcomeUnmatched: nil,
		webhooks.OutcomeDenied: returning(errors.New("no")), webhooks.OutcomeFailed: func(review) (review, error) { panic("x") },
	} {
		wh := newWebHook()
		wh.AddHandler(path, podKind, update, allow)
		if handler != nil {
			wh.AddHandler(path, podKind, create, handler)
		}
		var got webhooks.Result
		var kept *webhooks.Call
		wh.Use(func(ctx context.Context, call *webhooks.Call, next next) error {
			clear(call.Request().Object.Raw)
			got, kept = next(ctx), call
			wantEqual(t, call.Request().UserInfo.Username, "alice")
			wantContains(t, string(call.Request().Object.Raw), "app:1")
			return nil
		})
		post(wh, bodyOf(t, createPod().As("alice")))
		wantEqual(t, got.Outcome, want)
		wantEqual(t, [4]bool{got.Denial != nil, got.Err != nil, got.Panicked, got.Unmatched},
			[4]bool{want == "denied", want == "failed", want == "failed", want == "unmatched"})
		wantEqual(t, [3]string{kept.Path, kept.Namespace, kept.Name}, [3]string{path, "shop", "web"})
		wantEqual(t, kept.Request(), nil)
	}
}

func TestMiddlewareNestsAndPassesItsContextOn(t *testing.T) {
	type key struct{}
	wh, trail := newWebHook(), ""
	for _, name := range []string{"a", "b"} {
		wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error {
			trail += name
			ctx = context.WithValue(ctx, key{}, name)
			next(ctx)
			next(ctx)
			trail += name
			return nil
		})
	}
	webhooks.Validate(wh, onPods, func(ctx context.Context, _ *podRequest) error {
		trail += "(" + ctx.Value(key{}).(string) + ")"
		return nil
	})
	webhooktest.Send(t, wh, path, createPod())
	wantEqual(t, trail, "ab(b)ba")
}

func TestMiddlewareCannotUndoADenial(t *testing.T) {
	for name, middleware := range map[string]webhooks.Middleware{
		"by skipping next": func(context.Context, *webhooks.Call, next) error { return nil },
		"by editing it": func(ctx context.Context, _ *webhooks.Call, next next) error {
			next(ctx).Denial.Message = ""
			return nil
		},
		"by failing": func(ctx context.Context, _ *webhooks.Call, next next) error {
			next(ctx)
			return webhooks.Failure(errors.New("x"))
		},
		"by panicking": func(ctx context.Context, _ *webhooks.Call, next next) error { next(ctx); panic("x") },
		"by denying":   func(ctx context.Context, _ *webhooks.Call, next next) error { next(ctx); return errors.New("x") },
	} {
		t.Run(name, func(t *testing.T) {
			wh := newWebHook(returning(errors.New("first")))
			wh.Use(middleware)
			webhooktest.Send(t, wh, path, createPod()).WantDenied("first")
		})
	}
}

func TestMiddlewareCanDeny(t *testing.T) {
	before := newWebHook(neverCalled(t))
	var late next
	before.Use(func(_ context.Context, _ *webhooks.Call, next next) error { late = next; return errors.New("no") })
	wantEqual(t, webhooktest.Send(t, before, path, createPod()).WantDenied("no").Denial.Code, 403)
	wantEqual(t, late(t.Context()).Outcome, webhooks.OutcomeDenied)

	after := newWebHook(patching(addLabels))
	after.Use(func(ctx context.Context, _ *webhooks.Call, next next) error { next(ctx); return errors.New("no") })
	wantEqual(t, responseOf(t, post(after, bodyOf(t, createPod()))).Patch, nil)
}

func TestAFailureThatMiddlewarePassesOnStaysOne(t *testing.T) {
	wh := newWebHook(returning(nil))
	wh.Use(func(ctx context.Context, _ *webhooks.Call, next next) error { return next(ctx).Err })
	webhooktest.WantFailure(t, wh, path, createPod(), "neither a Response")
}

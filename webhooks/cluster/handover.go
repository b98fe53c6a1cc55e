package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/hookmux/hookmux/internal/registration"
	"github.com/hookmux/hookmux/webhooks"
)

// versionAnnotation tells a rollout from a restart. It is a stored format.
const versionAnnotation = annotationPrefix + "routes-at-start"

// versionOf digests the routes and policies that a program starts with.
func versionOf(wh *webhooks.WebHook) string {
	text, _ := json.Marshal(wh.Paths()) // plain data
	digest := sha256.Sum256(text)
	return fmt.Sprintf("%x", digest[:8])
}

// A handover has a new version answer the rules of the one that it replaces,
// which stay in force until the last replica of that one has stopped.
type handover struct {
	*rules
	old  []call    // nil: there is no other version
	ends time.Time // zero until this version's rules are live
}

// Calls under the old rules may still be on their way for this long.
const handoverGrace = 30 * time.Second

// foreignCalls returns the live entries, unless this version wrote them. Then a
// path without a handler is one whose handler is yet to come, and must not pass.
func (h *handover) foreignCalls(ctx context.Context) (calls []call, err error) {
	for _, c := range configurationsOf(h.Client, h.Config) {
		live, err := c.get(ctx)
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && live.Annotations[versionAnnotation] != h.version {
			calls = append(calls, callsOf(live.Webhooks, c.pathType)...)
		}
	}
	return calls, nil
}

// keep calls begun once the webhook can answer the live rules, and returns when
// it no longer needs help with that.
func (h *handover) keep(ctx context.Context, begun func()) error {
	first := true
	return loop{changed: h.WebHook.Changed, report: h.report, pass: func(ctx context.Context) (result passResult, err error) {
		foreign, err := h.foreignCalls(ctx)
		if err != nil {
			return result, err
		}
		// A version with no handlers at all has yet to register them.
		if first && slices.ContainsFunc(h.WebHook.Paths(), webhooks.PathInfo.Active) {
			h.old = foreign
		}
		if foreign == nil && h.ends.IsZero() {
			h.ends = time.Now().Add(handoverGrace)
		}
		if result.done = h.old == nil || !h.ends.IsZero() && time.Now().After(h.ends); result.done {
			h.WebHook.Reroute(nil, nil)
		} else if err := h.reroute(ctx); err != nil {
			return result, err
		}
		if first {
			first = false
			begun()
		}
		result.due = time.Now().Add(discoveryInterval)
		return result, nil
	}}.run(ctx)
}

func (h *handover) reroute(ctx context.Context) error {
	set, err := h.build(ctx)
	if err != nil {
		return err
	}
	plan := plan{old: h.old, own: slices.Concat(
		callsOf(registration.FromValidating(&set.Validating).Webhooks, webhooks.Validating), callsOf(set.Mutating.Webhooks, webhooks.Mutating),
	)}
	awaited := map[string]bool{} // paths with a policy, whose handlers may be yet to come
	for _, info := range h.WebHook.Paths() {
		awaited[info.Path] = !info.Active()
	}
	var from []string
	for _, c := range h.old {
		if !awaited[c.path] {
			from = append(from, c.path)
		}
	}
	h.WebHook.Reroute(from, plan.route)
	return nil
}

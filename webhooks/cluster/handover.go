package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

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

// A handover has this version answer the rules of any other. Those of the one that
// it replaces stay in force until the last replica of that one has stopped.
type handover struct {
	*rules
	others []otherRules // the newest first
}

type otherRules struct {
	calls []call
	ends  time.Time // zero while they are live
}

// Calls under rules that were replaced may still be on their way for this long.
const handoverGrace = 30 * time.Second

func hasHandlers(p webhooks.PathInfo) bool { return len(p.Routes) > 0 }

// keep calls begun each time that the webhook can answer the live rules.
func (h *handover) keep(ctx context.Context, begun func()) error {
	if !slices.ContainsFunc(h.WebHook.Paths(), hasHandlers) { // they are yet to come, and not dropped
		begun()
		return nil
	}
	var watches []watcher
	for _, c := range configurationsOf(h.Client, h.Config) {
		watches = append(watches, c.watch)
	}
	return loop{watches: watches, changed: h.WebHook.Changed, report: h.report, pass: func(ctx context.Context) (result passResult, err error) {
		live, err := h.otherCalls(ctx)
		if err != nil {
			return result, err
		}
		wasRerouting := len(h.others) > 0
		if h.remember(live); len(h.others) > 0 {
			if err := h.reroute(ctx); err != nil {
				return result, err
			}
			result.due = time.Now().Add(discoveryInterval)
		} else if wasRerouting {
			h.WebHook.Reroute(nil, nil)
		}
		begun()
		return result, nil
	}}.run(ctx)
}

// otherCalls returns the live entries, if another version wrote any of them.
func (h *handover) otherCalls(ctx context.Context) (calls []call, err error) {
	for _, c := range configurationsOf(h.Client, h.Config) {
		live, err := c.get(ctx)
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			calls = append(calls, callsOf(live.Webhooks, c.pathType, live.Annotations[versionAnnotation] != h.version)...)
		}
	}
	if !slices.ContainsFunc(calls, func(c call) bool { return c.Foreign }) {
		return nil, nil
	}
	return calls, nil
}

func (h *handover) remember(live []call) {
	wasLive := len(h.others) > 0 && h.others[0].ends.IsZero()
	if wasLive && equality.Semantic.DeepEqual(h.others[0].calls, live) {
		live = nil
	} else if wasLive {
		h.others[0].ends = time.Now().Add(handoverGrace)
	}
	if live != nil {
		h.others = slices.Insert(h.others, 0, otherRules{calls: live})
	}
	h.others = slices.DeleteFunc(h.others, func(o otherRules) bool { return !o.ends.IsZero() && time.Now().After(o.ends) })
}

func (h *handover) reroute(ctx context.Context) error {
	set, err := h.build(ctx)
	if err != nil {
		return err
	}
	plan := plan{own: slices.Concat(
		callsOf(registration.FromValidating(&set.Validating).Webhooks, webhooks.Validating, false), callsOf(set.Mutating.Webhooks, webhooks.Mutating, false),
	)}
	for _, info := range h.WebHook.Paths() {
		if info.Routes == nil {
			plan.awaited = append(plan.awaited, info.Path)
		}
	}
	var from []string
	for _, other := range h.others {
		plan.others = append(plan.others, other.calls)
		for _, c := range other.calls {
			if c.Foreign && !slices.Contains(plan.awaited, c.Path) {
				from = append(from, c.Path)
			}
		}
	}
	h.WebHook.Reroute(from, plan.route)
	return nil
}

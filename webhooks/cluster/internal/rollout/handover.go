package rollout

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

// grace is how long calls under rules that were replaced may still be on their way.
const grace = 30 * time.Second

// Rules are the entries of the validating and of the mutating configuration.
type Rules [2][]Entry

// A Handover has this version answer the rules of any other. Those of the one that
// it replaces stay in force until the last replica of that one has stopped.
type Handover struct {
	Mux    mounts.Mux
	others []otherRules // the newest first
}

type otherRules struct {
	rules   Rules
	foreign [2]bool
	ends    time.Time // zero while they are live
}

// Follow has the mux answer the live rules, and says why if it cannot answer them
// all. live has only the configurations that are foreign: this version has not
// written them. Follow is to be called again at due, unless that is zero.
func (h *Handover) Follow(live Rules, foreign [2]bool, own Rules, awaited []string) (due time.Time, conflict error) {
	h.remember(otherRules{rules: live, foreign: foreign})
	plans := make([]plan, len(h.others))
	var from []string
	for i, other := range h.others {
		plans[i] = plan{old: slices.Concat(other.rules[:]...), awaited: awaited}
		for t := range own {
			if other.foreign[t] {
				plans[i].new = append(plans[i].new, own[t]...)
			}
		}
		for _, e := range plans[i].old {
			from = append(from, e.path)
		}
		due = cmp.Or(other.ends, due)
	}
	firstIsLive := len(plans) > 0 && h.others[0].ends.IsZero()
	h.Mux.Reroute(from, func(path string, r *admissionv1.AdmissionRequest) ([]string, error) {
		q := requestOf(r)
		for i, p := range plans {
			paths, ok, err := p.route(path, q)
			if !ok {
				continue
			}
			// Rules that were replaced must not fail a call that this version's own make too.
			isLive := i == 0 && firstIsLive
			if err == nil || isLive || !p.sends(path, q) {
				return paths, err
			}
		}
		return []string{path}, nil
	})
	if firstIsLive {
		conflict = plans[0].check()
	}
	return due, conflict
}

// Active reports whether another version's rules are being answered. h may be nil.
func (h *Handover) Active() bool { return h != nil && len(h.others) > 0 }

func (h *Handover) remember(live otherRules) {
	if len(h.others) == 0 || !reflect.DeepEqual(h.others[0], live) {
		if len(h.others) > 0 {
			h.others[0].ends = cmp.Or(h.others[0].ends, time.Now().Add(grace))
		}
		if len(live.rules[0])+len(live.rules[1]) > 0 {
			h.others = slices.Insert(h.others, 0, live)
		}
	}
	isOver := func(o otherRules) bool { return !o.ends.IsZero() && !time.Now().Before(o.ends) }
	h.others = slices.DeleteFunc(h.others, isOver)
}

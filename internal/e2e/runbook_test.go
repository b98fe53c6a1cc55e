package e2e

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/standalone"
)

// These tests run the commands of docs/operations.md as they are written.

const (
	goodImage = "example.com/guard:1"
	badImage  = "example.com/guard:2"
	wrongRule = "this rule denies everything"
)

// badRelease has, beside the rule of guarding, one that denies every ConfigMap, also in the webhook's own namespace.
func (d *deployment) badRelease() *webhooks.WebHook {
	wh := guarding(d.target)
	wh.SetPolicy("/wrong", webhooks.Policy{NamespaceSelector: anyOf(d.target, d.options.Namespace)})
	webhooks.Validate(wh, webhooks.On("/wrong", configMaps, admissionv1.Create, admissionv1.Delete),
		func(context.Context, *webhooks.Request[struct{}]) error { return errors.New(wrongRule) })
	return wh
}

// A fate is what became of a request.
type fate string

const (
	rightly   fate = "treated rightly"
	blocked   fate = "blocked by the wrong rule"
	unchecked fate = "let through unchecked"
	passed    fate = "let through, as it should be"
	lost      fate = "failed"
)

type sample struct {
	began, ended time.Time
	fate         fate
}

// traffic is a stream of requests that should pass and requests that should not.
type traffic struct {
	t       *testing.T
	mu      sync.Mutex
	samples []sample
}

func (d *deployment) startTraffic() (_ *traffic, stop func()) {
	tr := &traffic{t: d.t}
	send := func(name string, ifAllowed fate) func() error {
		return func() error {
			s := sample{began: time.Now(), fate: lost}
			switch err := tryConfigMap(d.target, name); {
			case err == nil:
				s.fate = ifAllowed
			case says(err, wrongRule):
				s.fate = blocked
			case says(err, "a bad name"):
				s.fate = rightly
			}
			s.ended = time.Now()
			tr.mu.Lock()
			defer tr.mu.Unlock()
			tr.samples = append(tr.samples, s)
			return nil
		}
	}
	good, bad := send("good", passed), send("bad", unchecked)
	return tr, repeat(d.t, good, good, bad, bad)
}

// since returns the requests that began after from, in the order of their ends.
func (tr *traffic) since(from time.Time) []sample {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(tr.samples), func(s sample) bool { return s.began.Before(from) })
}

// settle waits until 100 requests in a row have had only the given fates, and each of those.
// It returns how long after from the last request began that had another.
func (tr *traffic) settle(from time.Time, fates ...fate) (took time.Duration) {
	tr.t.Helper()
	within(tr.t, time.Minute, "the requests settle", func() bool {
		var run []fate
		for _, s := range tr.since(from) {
			if run = append(run, s.fate); !slices.Contains(fates, s.fate) {
				run = nil
				took = max(took, s.began.Sub(from))
			}
		}
		return len(run) >= 100 && len(slices.Compact(slices.Sorted(slices.Values(run)))) == len(fates)
	})
	return took.Round(time.Millisecond)
}

// wantNone looks at the requests that have begun since from, and ended before until.
func (tr *traffic) wantNone(from, until time.Time, fates ...fate) {
	tr.t.Helper()
	for _, s := range tr.since(from) {
		if s.ended.Before(until) && slices.Contains(fates, s.fate) {
			tr.t.Errorf("after %s, a request was %s", s.began.Sub(from), s.fate)
			return
		}
	}
}

func TestTheRunbooksRollbackEndsABadRelease(t *testing.T) {
	d := install(t, standalone.Options{})
	defer d.runPods(map[string]func() *replica{
		goodImage: func() *replica { return d.start(guarding(d.target)) },
		badImage:  func() *replica { return d.start(d.badRelease()) },
	})()
	began := time.Now()
	tr, stop := d.startTraffic()
	d.applyFor(d.badRelease(), standalone.Workload{Image: badImage})
	d.awaitRollout()
	tr.settle(began, blocked, rightly)

	undone := time.Now()
	d.shell(d.blocks("operations.md", "Roll back")[0], nil)
	t.Logf("the commands took %s", time.Since(undone).Round(time.Millisecond))
	eventually(t, "the bad release's rule is gone", func() bool { return len(validating(d.options.Name).Webhooks) == 1 })
	t.Logf("the last request was blocked after %s", tr.settle(undone, passed, rightly))
	stop()
	tr.wantNone(began, time.Now(), lost, unchecked)
}

func TestTheRunbooksDeletionFreesAClusterWithNoReplica(t *testing.T) {
	d := install(t, standalone.Options{})
	d.applyFor(d.badRelease(), standalone.Workload{Image: badImage})
	defer d.runPods(map[string]func() *replica{
		goodImage: func() *replica { return d.start(guarding(d.target)) },
		badImage:  func() *replica { return d.start(d.badRelease()) },
	})()
	for _, r := range d.ready() { // they crash, and their Pods stay
		r.cutOff()
		r.stop()
	}
	tr, stop := d.startTraffic()
	tr.settle(time.Now(), lost)
	steps := d.blocks("operations.md", "Delete the configurations")

	deleted := time.Now()
	d.shell(steps[0], nil)
	t.Logf("the last request failed after %s", tr.settle(deleted, passed, unchecked))
	eventually(t, "no bad replica can come back", func() bool {
		return must(kubectl("", "-n", d.options.Namespace, "get", "pods", "-o", "name")) == ""
	})
	early := d.start(guarding(d.target))
	eventually(t, "a replica says to apply the install", func() bool {
		return says(errors.New(fetch(early.ops+"/readyz")), "may not create it: apply the install")
	})
	wantMetric(t, early, "hookmux_rules_in_force 0")
	early.stop()

	applied := time.Now()
	d.print(guarding(d.target), standalone.Workload{Image: goodImage})
	d.shell(steps[1], nil)
	t.Logf("the rules were back after %s", tr.settle(applied, passed, rightly))
	stop()
	tr.wantNone(deleted, time.Now(), blocked)
	for _, r := range d.ready() {
		wantMetric(t, r, "hookmux_rules_in_force 1")
	}
}

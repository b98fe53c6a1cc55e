package e2e

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/exceptions"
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
	denied    fate = "rightly denied"
	blocked   fate = "blocked by the wrong rule"
	unchecked fate = "let through unchecked"
	passed    fate = "rightly let through"
	lost      fate = "failed"
)

type sample struct {
	began, ended time.Time
	fate         fate
}

// traffic is a stream of requests that should pass and requests that should not.
type traffic struct {
	t       *testing.T
	api     typedcorev1.ConfigMapInterface
	mu      sync.Mutex
	samples []sample
}

func (d *deployment) startTraffic() (_ *traffic, stop func()) {
	config := rest.CopyConfig(env.Config)
	config.WarningHandler = rest.NoWarnings{} // an exception warns of each request
	tr := &traffic{t: d.t, api: kubernetes.NewForConfigOrDie(config).CoreV1().ConfigMaps(d.target)}
	running, cancel := context.WithTimeout(ctx, 10*time.Minute)
	var senders sync.WaitGroup
	for range 2 {
		senders.Go(func() { tr.send(running, "good", passed) })
		senders.Go(func() { tr.send(running, "bad", unchecked) })
	}
	stop = sync.OnceFunc(func() {
		cancel()
		senders.Wait()
		tally := map[fate]int{}
		for _, s := range tr.samples {
			tally[s.fate]++
		}
		d.t.Log(tally)
	})
	d.t.Cleanup(stop)
	return tr, stop
}

func (tr *traffic) send(running context.Context, name string, ifAllowed fate) {
	for ; running.Err() == nil; time.Sleep(15 * time.Millisecond) {
		s := sample{began: time.Now(), fate: lost}
		switch _, err := tr.api.Create(ctx, configMap(name), dryRun); {
		case err == nil:
			s.fate = ifAllowed
		case says(err, wrongRule):
			s.fate = blocked
		case says(err, "a bad name"):
			s.fate = denied
		}
		s.ended = time.Now()
		tr.mu.Lock()
		tr.samples = append(tr.samples, s)
		tr.mu.Unlock()
	}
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

// afterTwoSeconds returns when two seconds have passed since from, and the cluster has answered 100 requests that
// began after it. An idle machine needs less time for those, and on a busy one they show that the replicas have run.
func (tr *traffic) afterTwoSeconds(from time.Time) (then time.Time) {
	tr.t.Helper()
	within(tr.t, time.Minute, "two seconds and 100 requests pass", func() bool {
		samples := tr.since(from)
		i := slices.IndexFunc(samples[min(100, len(samples)):], func(s sample) bool { return s.ended.Sub(from) >= 2*time.Second })
		if i >= 0 {
			then = samples[100+i].ended
		}
		return i >= 0
	})
	return then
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

func TestTheRunbooksExceptionSwitchesARuleOffUntilItEnds(t *testing.T) {
	d := install(t, standalone.Options{})
	release := func() *webhooks.WebHook {
		wh := d.badRelease()
		exceptions.Enable(wh, d.options.Namespace)
		return wh
	}
	d.applyFor(release(), standalone.Workload{})
	replicas := []*replica{d.start(release()), d.start(release())}
	d.await(replicas...)
	wantError(t, tryConfigMap(d.options.Namespace, "no-exception"), wrongRule)
	began := time.Now()
	tr, stop := d.startTraffic()
	tr.settle(began, blocked, denied)
	steps := d.blocks("operations.md", "Switch the rules off")

	typed := time.Now()
	d.shell(steps[0], nil)
	created := time.Now()
	inEffect := tr.afterTwoSeconds(created)
	tr.settle(inEffect, passed, unchecked)
	took := tr.settle(typed, passed, unchecked)
	t.Logf("kubectl took %s, and the last request was blocked %s after its start", created.Sub(typed).Round(time.Millisecond), took)
	tr.wantNone(inEffect, time.Now(), blocked, denied)
	for _, r := range replicas {
		wantMetric(t, r, `hookmux_exceptions_used_total{dry_run="true",path="/wrong",rule=""}`)
	}

	deleted := time.Now()
	d.shell(steps[1], nil)
	t.Logf("the last request passed %s after the start of the deletion", tr.settle(deleted, blocked, denied))

	// The same exception ends by itself.
	const lasts = 15 * time.Second
	d.shell(strings.Replace(steps[0], "until=1h", "until="+lasts.String(), 1), nil)
	exception := must(admin.CoreV1().ConfigMaps(d.options.Namespace).Get(ctx, "except-incident", metav1.GetOptions{}))
	end := exception.CreationTimestamp.Add(lasts)
	eventually(t, "a request passes", func() bool { return tryConfigMap(d.target, "good") == nil })
	inEffect = tr.afterTwoSeconds(time.Now()) // on the other replica too
	tr.settle(end, blocked, denied)
	stop()
	tr.wantNone(inEffect, end, blocked, denied)
	tr.wantNone(end, time.Now(), passed, unchecked)
	tr.wantNone(began, time.Now(), lost)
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
	tr.settle(began, blocked, denied)

	undone := time.Now()
	d.shell(d.blocks("operations.md", "Roll back")[0], nil)
	t.Logf("the commands took %s", time.Since(undone).Round(time.Millisecond))
	eventually(t, "the bad release's rule is gone", func() bool { return len(validating(d.options.Name).Webhooks) == 1 })
	t.Logf("the last request was blocked after %s", tr.settle(undone, passed, denied))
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
	t.Logf("the rules were back after %s", tr.settle(applied, passed, denied))
	stop()
	tr.wantNone(deleted, time.Now(), blocked)
	if failed := slices.DeleteFunc(tr.since(applied), func(s sample) bool { return s.fate != lost }); len(failed) > 0 {
		t.Logf("as they came back, requests failed for %s", failed[len(failed)-1].ended.Sub(failed[0].began).Round(time.Millisecond))
	}
	for _, r := range d.ready() {
		wantMetric(t, r, "hookmux_rules_in_force 1")
	}
}

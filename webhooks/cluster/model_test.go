package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	v1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/cluster"
	"github.com/hookmux/hookmux/webhooks/manifest"
	"github.com/hookmux/hookmux/webhooks/webhooktest"
)

// A program has named checks, each on one path. The model knows the names, and the
// library does not. A path's name is its class and a digit.
type program map[modelCheck]string

type modelCheck struct {
	id       int
	resource string
}

var (
	modelClasses   = []string{"/validate", "/validate-narrow", "/validate-open", "/validate-v2", "/mutate", "/mutate-narrow"}
	modelResources = []string{"secrets", "configmaps"}
)

func classOf(path string) string { return strings.TrimRight(path, "0123456789") }

func randomPair(d *rand.Rand) (old, next program) {
	classes := []string{modelClasses[d.IntN(len(modelClasses))], modelClasses[d.IntN(len(modelClasses))]}
	path := func() string { return fmt.Sprint(classes[d.IntN(2)], d.IntN(3)) }
	newCheck := func(id int) modelCheck {
		return modelCheck{id, []string{"secrets", "secrets", "configmaps", "*"}[d.IntN(4)]}
	}
	var checks []modelCheck
	old = program{}
	for id := range 2 + d.IntN(4) {
		checks = append(checks, newCheck(id))
		old[checks[id]] = path()
	}
	next = maps.Clone(old)
	for edit := range 1 + d.IntN(3) {
		switch c := checks[d.IntN(len(checks))]; d.IntN(5) {
		case 0:
			next[newCheck(100+edit)] = path()
		case 1:
			if len(next) > 1 {
				delete(next, c)
			}
		case 2: // a path is renamed, or merged into another
			to := path()
			for other, at := range next {
				if at == old[c] {
					next[other] = to
				}
			}
		default:
			next[c] = path()
		}
	}
	return old, next
}

func (c modelCheck) takes(resource string) bool { return c.resource == resource || c.resource == "*" }

// hidesAMove reports whether the numbers of handlers cannot show a move, which is
// the limit that the docs state: a handler moves, and another comes to the place
// that it leaves, or leaves the place that it comes to.
func hidesAMove(old, next program) bool {
	for _, resource := range modelResources {
		loses, gains, growth := map[string]int{}, map[string]int{}, map[string]int{}
		for c, path := range old {
			if c.takes(resource) && next[c] != path {
				loses[path]++
				growth[classOf(path)]--
			}
		}
		for c, path := range next {
			if c.takes(resource) && old[c] != path {
				gains[path]++
				growth[classOf(path)]++
			}
		}
		for c, from := range old {
			to, stays := next[c]
			sameClass := classOf(from) == classOf(to)
			switch {
			case !c.takes(resource) || !stays || from == to:
			case sameClass && strings.HasPrefix(from, "/validate") && !maps.Equal(loses, gains): // any change has them all run
			case gains[from] > 0 || loses[to] > 0 || !sameClass && growth[classOf(from)] == 0 && growth[classOf(to)] == 0:
				return true
			}
		}
	}
	return false
}

// mayWait reports whether a handler leaves a path, and one for the same requests
// appears in another class.
func mayWait(old, next program) bool {
	for left, from := range old {
		for came, to := range next {
			if next[left] != from && old[came] != to && classOf(from) != classOf(to) && (left.takes(came.resource) || came.takes(left.resource)) {
				return true
			}
		}
	}
	return false
}

func (p program) webHook(ran map[modelCheck]bool) *webhooks.WebHook {
	wh := serving()
	for _, c := range slices.SortedFunc(maps.Keys(p), func(a, b modelCheck) int { return a.id - b.id }) {
		path, register, policy := p[c], webhooks.Validate[struct{}], webhooks.Policy{NamespaceSelector: manifest.ExceptNamespaces("system")}
		resource := corev1.SchemeGroupVersion.WithResource(c.resource)
		if strings.Contains(path, "mutate") {
			register = webhooks.Mutate[struct{}]
		}
		switch {
		case strings.Contains(path, "narrow"):
			policy.NamespaceSelector = manifest.ExceptNamespaces("system", "wide")
		case strings.Contains(path, "open"):
			policy.FailurePolicy = v1.Ignore
		case strings.Contains(path, "v2"):
			resource.Version = "v2"
		}
		wh.SetPolicy(path, policy)
		register(wh, webhooks.On(path, resource, admissionv1.Create), func(context.Context, *webhooks.Request[struct{}]) error {
			ran[c] = true
			return nil
		})
	}
	return wh
}

func (p program) applies(c modelCheck, resource, namespace string) bool {
	return p[c] != "" && c.takes(resource) && (namespace != "wide" || !strings.Contains(p[c], "narrow"))
}

// skippedInSomeMix plays the API server with the rules of live. Each call of a request goes
// to each replica in turn, and none may fail. It describes a check that both programs have
// and that did not run, or returns "".
func skippedInSomeMix(t *testing.T, live, other program, ran map[modelCheck]bool, replicas ...*cluster.Reconciler) (skipped string) {
	t.Helper()
	for _, resource := range modelResources {
		for _, namespace := range []string{"narrow", "wide"} {
			called := map[string]bool{}
			for c, path := range live {
				if live.applies(c, resource, namespace) {
					called[path] = true
				}
			}
			paths := slices.Sorted(maps.Keys(called))
			for mix := range 1 << (len(paths) * (len(replicas) - 1)) {
				clear(ran)
				for i, path := range paths {
					send(t, replicas[mix>>i&1].WebHook, path, resource, namespace)
				}
				for c := range live {
					if live.applies(c, resource, namespace) && other.applies(c, resource, namespace) && !ran[c] {
						skipped = fmt.Sprintf("%v is skipped for %s in %s, with the mix %b on %v\nlive:  %v\nother: %v", c, resource, namespace, mix, paths, live, other)
					}
				}
			}
		}
	}
	return skipped
}

func send(t *testing.T, wh *webhooks.WebHook, path, resource, namespace string) {
	t.Helper()
	body, err := webhooktest.Create(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace}}).Edit(func(r *admissionv1.AdmissionRequest) {
		if r.Resource.Resource = resource; strings.Contains(path, "v2") {
			r.Resource.Version = "v2"
		}
	}).Body()
	check(t, err)
	w := httptest.NewRecorder()
	wh.ServeHTTP(w, httptest.NewRequest(http.MethodPost, path, bytes.NewReader(body)))
	if !strings.Contains(w.Body.String(), `"allowed":true`) {
		t.Fatalf("a call to %s for %s got %d %s", path, resource, w.Code, w.Body)
	}
}

func TestAMixOfReplicasSkipsACheckOnlyWhereAMoveIsHidden(t *testing.T) {
	if testing.Short() {
		t.Skip("rolls 500 programs out and back")
	}
	var through, waited, hidden, skipping int
	for seed := range uint64(500) {
		old, next := randomPair(rand.New(rand.NewPCG(seed, 0)))
		var skipped string
		synctest.Test(t, func(t *testing.T) {
			client, ran := newClient(), map[modelCheck]bool{}
			running := elected(client, old.webHook(ran))
			stopRunning := start(t, running)
			// The second round is the rollback, which begins while calls under the first rules may still come.
			for _, round := range [][2]program{{old, next}, {next, old}} {
				from, to := round[0], round[1]
				coming := elected(client, to.webHook(ran))
				stopComing := start(t, coming)
				pass(5 * time.Second)
				check(t, running.Ready(nil))
				err := coming.Ready(nil)
				if err == nil {
					through++
					skipped += skippedInSomeMix(t, from, to, ran, running, coming)
				} else if waited++; !mayWait(from, to) {
					t.Fatalf("seed %d: %v\nfrom: %v\nto:   %v", seed, err, from, to)
				}

				stopRunning()
				if err != nil {
					pass(7 * time.Second) // a stalled replica waits that much longer
				}
				pass(8 * time.Second) // up to 2.2 s to see the Lease free, the head start of 3 s, and 2.2 s to try again
				check(t, coming.Ready(nil))
				wantEqual(t, skippedInSomeMix(t, to, to, ran, coming), "")
				if err == nil { // an API server that lags
					skipped += skippedInSomeMix(t, from, to, ran, coming)
				}
				running, stopRunning = coming, stopComing
			}
		})
		switch {
		case hidesAMove(old, next) && skipped != "":
			hidden++
			skipping++
		case hidesAMove(old, next):
			hidden++
		case skipped != "":
			t.Errorf("seed %d: %s", seed, skipped)
		}
	}
	t.Logf("%d rollouts went through, and %d waited; %d seeds hide a move, and %d of those skip a check", through, waited, hidden, skipping)
	if through < 400 || waited < 100 || skipping == 0 {
		t.Error("that is too few of one sort")
	}
}

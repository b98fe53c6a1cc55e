package realnode

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func (c *cluster) printed(release string) string {
	return c.run("", program("guard"), "install", release)
}

func (c *cluster) pods() []corev1.Pod {
	list, err := c.client.CoreV1().Pods("guard").List(c.Context(), metav1.ListOptions{})
	c.check(err)
	return list.Items
}

func isReady(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// validatingPaths returns those that the live rules call.
func (c *cluster) validatingPaths() string {
	configuration, err := c.client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(c.Context(), "guard", metav1.GetOptions{})
	c.check(err)
	var paths []string
	for _, entry := range configuration.Webhooks {
		paths = append(paths, *entry.ClientConfig.Service.Path)
	}
	return strings.Join(paths, " ")
}

var pathsOf = map[string]string{"first": "/blue /dropped /red", "second": "/added /colours"}

// settle waits until the release has all pods, and its rules are live.
func (c *cluster) settle(release string, replicas int) {
	c.Helper()
	c.await("only "+release+" runs", func() bool {
		pods := c.pods()
		return len(pods) == replicas && c.validatingPaths() == pathsOf[release] && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
			return !isReady(pod) || pod.DeletionTimestamp != nil || pod.Spec.Containers[0].Args[1] != release
		})
	})
}

func whyUnready(pod corev1.Pod) string {
	if pod.Status.PodIP == "" {
		return ""
	}
	response, err := (&http.Client{Timeout: 10 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}).Get("http://" + pod.Status.PodIP + ":8080/readyz")
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return string(body)
}

// stage runs one step of the webhook's life. No request may fail in it, and while
// the webhook is installed, none may go unchecked.
func (c *cluster) stage(l *load, name string, installed bool, step func()) {
	c.Helper()
	began := time.Now()
	step()
	before := l.peek().total()
	c.await("more requests are answered", func() bool { return l.peek().total() > before+30 })
	t := l.take()
	c.Logf("%s: %d checked, %d unchecked and %d failed requests in %s", name, t.checked, t.unchecked, t.failed, time.Since(began).Round(time.Second))
	if t.failed > 0 || installed && t.unchecked > 0 || !installed && t.unchecked == 0 {
		c.Fatalf("%s went wrong (the first failure: %v)", name, t.firstFailure)
	}
}

// install returns once the webhook is reached. Between its rules and the Service's
// first endpoint requests fail closed: a replica that was ready sooner would let
// them pass unchecked.
func (c *cluster) install(l *load) {
	c.kubectl(c.printed("first"), "apply -f -")
	c.await("a replica is ready", func() bool { return slices.ContainsFunc(c.pods(), isReady) })
	beforeReady := l.restart()
	c.await("the webhook is reached", func() bool { return l.peek().checked > 6 })
	sinceReady := l.restart()
	c.Logf("%d requests failed closed before the first endpoint", beforeReady.failed+sinceReady.failed)
	if sinceReady.unchecked > 0 {
		c.Fatalf("%d requests went unchecked after a replica was ready", sinceReady.unchecked)
	}
	c.settle("first", 2)
}

func TestTheInstallThroughItsLife(t *testing.T) {
	c := startCluster(t)
	c.kubectl("", "create namespace guard")
	c.kubectl("", "label namespace guard pod-security.kubernetes.io/enforce=restricted")
	l := c.startLoad()
	defer func() {
		if t.Failed() {
			t.Log(c.kubectl("", "describe pods"))
		}
	}()

	c.stage(l, "install", true, func() { c.install(l) })
	c.stage(l, "upgrade", true, func() {
		c.kubectl(c.printed("second"), "apply -f -")
		c.settle("second", 2)
	})
	c.stage(l, "rollback", true, func() {
		c.kubectl("", "rollout undo deployment/guard")
		c.settle("first", 2)
	})
	c.stage(l, "an upgrade that would skip a check", true, func() {
		c.kubectl(c.printed("unsafe"), "apply -f -")
		c.await("the new replica says why it waits", func() bool {
			return slices.ContainsFunc(c.pods(), func(pod corev1.Pod) bool {
				return !isReady(pod) && strings.Contains(whyUnready(pod), "leaves the validating path /blue, and one appears at the validating path /narrow")
			})
		})
		c.kubectl("", "rollout undo deployment/guard")
		c.settle("first", 2)
	})
	c.stage(l, "scale down and up", true, func() {
		c.kubectl("", "scale deployment/guard --replicas=1")
		c.settle("first", 1)
		veteran := c.pods()[0].Name
		c.kubectl("", "scale deployment/guard --replicas=3")
		c.settle("first", 3)
		c.await("a replica that joined gets calls", func() bool {
			return slices.ContainsFunc(c.pods(), func(pod corev1.Pod) bool { return pod.Name != veteran && l.reached(pod.Name) })
		})
	})
	c.stage(l, "removal", false, func() {
		c.kubectl(c.printed("first"), "delete -f -")
		c.await("the pods are gone", func() bool { return len(c.pods()) == 0 })
		if left := c.kubectl(c.printed("first"), "get --ignore-not-found -o name -f -"); left != "" {
			t.Errorf("the removal left %s", left)
		}
	})
	c.stage(l, "a second install", true, func() { c.install(l) })
	c.stage(l, "deleting the namespace", false, func() {
		c.kubectl("", "delete namespace guard --timeout="+patience.String())
	})
}

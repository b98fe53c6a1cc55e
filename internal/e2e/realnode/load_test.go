package realnode

import (
	"context"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A load keeps asking for ConfigMaps that every release labels twice, or denies.
type load struct {
	mu     sync.Mutex
	tally  tally
	since  time.Time       // requests that began earlier do not count
	served map[string]bool // by pod
	stop   func()
}

type tally struct {
	checked, unchecked, failed int
	firstFailure               error
}

func (t tally) total() int { return t.checked + t.unchecked + t.failed }

func (c *cluster) startLoad() *load {
	ctx, cancel := context.WithTimeout(context.Background(), 45*time.Minute)
	var senders sync.WaitGroup
	l := &load{served: map[string]bool{}, stop: func() { cancel(); senders.Wait() }}
	for _, name := range []string{"good", "red", "blue"} {
		senders.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
				began := time.Now()
				created, err := c.client.CoreV1().ConfigMaps("default").Create(ctx,
					&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
				l.count(began, name, created, err)
			}
		})
	}
	c.Cleanup(l.stop)
	return l
}

func (l *load) count(began time.Time, name string, created *corev1.ConfigMap, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case began.Before(l.since):
	case err != nil && strings.Contains(err.Error(), name+" is forbidden"):
		l.tally.checked++
	case err != nil:
		if l.tally.failed++; l.tally.firstFailure == nil {
			l.tally.firstFailure = err
		}
	case name == "good" && created.Labels["team"] != "" && created.Labels["tier"] != "":
		l.tally.checked++
		l.served[created.Labels["team"]] = true
	default:
		l.tally.unchecked++
	}
}

// take returns the tally since it was last taken.
func (l *load) take() (t tally) {
	l.mu.Lock()
	defer l.mu.Unlock()
	t, l.tally = l.tally, tally{}
	return t
}

// restart is take for a moment at which the right answer changes.
func (l *load) restart() tally {
	l.mu.Lock()
	l.since = time.Now()
	l.mu.Unlock()
	return l.take()
}

func (l *load) peek() tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tally
}

func (l *load) reached(pod string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.served[pod]
}

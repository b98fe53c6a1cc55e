// Bench compares hookmux with controller-runtime, "the peer", and prints Markdown tables.
//
// Both sides get the same bytes, and their answers are compared before anything is timed.
// They take turns, and the pair of turns with the median ratio counts. In process, time is
// measured on one core, so that it includes the garbage collector. Over a network, each server
// is a process of its own. Through kube-apiserver the sides take turns request by request, in
// dry runs, and each side's median counts. A whole operator gets one review at a time, and
// the kernel counts its CPU time.
//
// An input's size is that of its CREATE review, and an UPDATE is twice as long. Inputs marked *
// are not profiled when the library is tuned. They are generated, with many short strings and no
// managedFields. Pipeline is a custom resource with a map in each list item.
//
// The jobs are:
//
//   - raw, raw patch: an AddHandler function.
//   - create, denial: a typed validator that allows, or denies and has that logged.
//   - update, spec update: the same on an update that adds a label, or also edits the spec.
//   - no change, label, sidecar: a typed mutator.
//   - small struct, Unstructured: a validator with that type.
package main

import (
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/metrics"
)

var (
	rounds    = flag.Int("rounds", 7, "turns that each side takes; the pair with the median ratio counts")
	roundTime = flag.Duration("round", 50*time.Millisecond, "length of a turn in process")
	tuning    = flag.Bool("tuning", false, "leave out the inputs that are held out (marked *)")
	sections  = flag.String("only", "operator,process,conversion,adapter,policy,router,metrics,tls,burst,apiserver", "sections to run")
)

// coreJobs are the ones that the headline figure is about.
var coreJobs = []string{"raw", "create", "update", "sidecar"}

func main() {
	if what := os.Getenv(aloneVariable); what != "" {
		serveAlone(what)
		return
	}
	flag.Parse()
	out, pod := os.Stdout, captured("pod-create-realistic")
	reports := map[string]func(){
		"operator":   func() { reportOperator(out) },
		"process":    func() { reportInProcess(out) },
		"conversion": func() { reportConversion(out) },
		"adapter":    func() { reportAdapter(out) },
		"policy":     func() { reportPolicy(out, captured("deployment-create")) },
		"router":     func() { reportRouter(out, captured("pod-create-small")) },
		"metrics":    func() { reportMetrics(out, pod) },
		"tls":        func() { reportTLS(out, generated(batchPod(8), true)) },
		"burst":      func() { reportBurst(out) },
		"apiserver":  func() { reportAPIServer(out, pod) },
	}
	for name := range strings.SplitSeq(*sections, ",") {
		if reports[name] == nil {
			fmt.Fprintf(os.Stderr, "no section %q: use %s\n", name, slices.Sorted(maps.Keys(reports)))
			os.Exit(2)
		}
		reports[name]()
	}
}

func (j job) measure() (ours, peer cost) {
	check(j.verify())
	return compare(caller(j.ours, j.body), caller(j.peer, j.body), *rounds)
}

func reportInProcess(out io.Writer) {
	all := slices.DeleteFunc(inputs(), func(in input) bool { return *tuning && in.heldOut })
	m, onPods := newMatrix(out, "In process"), map[bool][]ratio{}
	for i := range all {
		in := &all[i]
		for _, j := range jobsFor(*in) {
			if r := m.measure(in.String(), j); in.kind == "Pod" && slices.Contains(coreJobs, j.name) {
				onPods[in.heldOut] = append(onPods[in.heldOut], r)
			}
		}
		in.object, in.update, in.specUpdate = nil, nil, nil
	}
	m.printRatios(out, "Ratios in process")
	printMeans(out, "Geometric mean on Pods, of "+strings.Join(coreJobs, ", "), onPods)
}

func reportRouter(out io.Writer, in input) {
	t := newTable(out, "Routing, "+in.String(), "job", "ratio", "µs", "peer")
	for _, routes := range []int{1, 1000} {
		j := routerJob(in, routes)
		a, b := j.measure()
		t.row(j.name, ratio(b.micros/a.micros), a.micros, b.micros)
	}
}

func reportMetrics(out io.Writer, in input) {
	t := newTable(out, "The cost of metrics, "+in.String(), "job", "added", "µs with", "without")
	for _, name := range coreJobs {
		with, without := jobNamed(name, in), jobNamed(name, in)
		must(metrics.New(prometheus.NewRegistry())).ObserveWebHook(with.ours.(*webhooks.WebHook))
		check(with.verify())
		a, b := compare(caller(with.ours, with.body), caller(without.ours, with.body), 5**rounds)
		t.row(name, percent(a.micros/b.micros-1), a.micros, b.micros)
	}
}

package main

import (
	"io"
	"math"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/controllerruntime"
	"github.com/hookmux/hookmux/webhooks/conversion"
)

// An adaptedJob has a third side: the peer's handlers, on hookmux.
type adaptedJob struct {
	job
	adapter http.Handler
}

func adaptedJobsFor(in input) []adaptedJob {
	switch in.kind {
	case "Pod":
		return adaptedJobs[corev1.Pod](in)
	case "Deployment":
		return adaptedJobs[appsv1.Deployment](in)
	case "ConfigMap":
		return adaptedJobs[corev1.ConfigMap](in)
	default:
		return adaptedJobs[Pipeline](in)
	}
}

func adaptedJobs[T any, P object[T]](in input) []adaptedJob {
	validator := func(fn func(P) error) http.Handler {
		return adapt(func(wh *webhooks.WebHook) error { return controllerruntime.Validate(wh, scheme, peerFunc[P](fn)) })
	}
	defaulter := func(edit func(P)) http.Handler {
		return adapt(func(wh *webhooks.WebHook) error { return controllerruntime.Default(wh, scheme, peerEdit(edit)) })
	}
	return []adaptedJob{
		{jobNamed("create", in), validator(hasName[P])},
		{jobNamed("update", in), validator(hasName[P])},
		{jobNamed("denial", in), validator(refuse[P])},
		{jobNamed("no change", in), defaulter(func(P) {})},
		{jobNamed("label", in), defaulter(addLabel[P])},
	}
}

// adapt serves what register adds at the benchmark's path, in place of kubebuilder's.
func adapt(register func(*webhooks.WebHook) error) http.Handler {
	wh := newWebHook()
	check(register(wh))
	own := wh.Paths()[0].Path
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = own
		wh.ServeHTTP(w, r)
	})
}

func (in conversionInput) adaptedJobs() (jobs []adaptedJob) {
	var h conversion.Handler
	check(controllerruntime.Convert(&h, scheme))
	for _, j := range in.jobs() {
		jobs = append(jobs, adaptedJob{j, mount(&h)})
	}
	return jobs
}

// against returns the job with the adapter as our side, and other as the peer.
func (j adaptedJob) against(other http.Handler) job {
	return job{j.name, j.adapter, other, j.body, j.want}
}

// sort tells validators from the handlers that write the whole Go form, which native ones do not.
func (j adaptedJob) sort() string {
	switch {
	case j.want == converted:
		return "conversions"
	case j.want == patched || j.name == "no change":
		return "defaulters"
	default:
		return "validators"
	}
}

func reportAdapter(out io.Writer) {
	t := newTable(out, "Handlers written for controller-runtime",
		"input", "job", "added", "µs", "native", "ratio to the peer")
	toNative, toPeer := map[string][]float64{}, map[string][]float64{}
	measure := func(input string, jobs []adaptedJob) {
		for _, j := range jobs {
			// A difference of some percent takes more turns to see than a factor does.
			check(j.against(j.ours).verify())
			a, native := compare(caller(j.adapter, j.body), caller(j.ours, j.body), 3**rounds)
			b, peer := j.against(j.peer).measure()
			slowdown := a.micros / native.micros
			speedup := peer.micros / b.micros
			t.row(input, j.name, percent(slowdown-1), a.micros, native.micros, ratio(speedup))
			toNative[j.sort()] = append(toNative[j.sort()], slowdown)
			toPeer[j.sort()] = append(toPeer[j.sort()], speedup)
		}
	}
	// The smallest inputs are where the adapter's fixed cost shows most.
	small := []input{captured("pod-create-small"), captured("pod-create-realistic"), generated(newPipeline(8), false)}
	for _, in := range small {
		measure(in.String(), adaptedJobsFor(in))
	}
	in := conversionInputs()[0]
	measure(in.String(), in.adaptedJobs())
	for _, sort := range []string{"validators", "defaulters", "conversions"} {
		added := percent(geometricMean(toNative[sort]) - 1)
		t.row("geometric mean", sort, added, "", "", ratio(geometricMean(toPeer[sort])))
	}
}

func geometricMean(values []float64) float64 {
	var logSum float64
	for _, value := range values {
		logSum += math.Log(value)
	}
	return math.Exp(logSum / float64(len(values)))
}

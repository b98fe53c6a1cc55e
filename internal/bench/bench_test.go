package main

import (
	"fmt"
	"net/http"
	"testing"
)

func TestBothSidesGiveTheSameAnswers(t *testing.T) {
	if testing.Short() {
		t.Skip("it reviews megabytes on both libraries")
	}
	verify := func(in fmt.Stringer, jobs []job) {
		for _, j := range jobs {
			if err := j.verify(); err != nil {
				t.Errorf("%s: %v", in, err)
			}
		}
	}
	adapted := func(all []adaptedJob) (jobs []job) {
		for _, j := range all {
			jobs = append(jobs, j.against(j.peer))
		}
		return jobs
	}
	for _, in := range inputs() {
		verify(in, append(jobsFor(in), adapted(adaptedJobsFor(in))...))
	}
	for _, in := range conversionInputs() {
		verify(in, append(in.jobs(), adapted(in.adaptedJobs())...))
	}
}

func TestADifferenceIsNoticed(t *testing.T) {
	in := captured("pod-create-small")
	j := jobNamed("label", in)
	if j.peer = jobNamed("sidecar", in).peer; j.verify() == nil {
		t.Error("two different patches passed for the same")
	}
}

// The benchmarks are for profiling, on the inputs that are not held out.

func BenchmarkInProcess(b *testing.B) {
	for _, in := range inputs() {
		if !in.heldOut {
			runEach(b, in, jobsFor(in))
		}
	}
}

func BenchmarkConversion(b *testing.B) {
	for _, in := range conversionInputs() {
		if !in.heldOut {
			runEach(b, in, in.jobs())
		}
	}
}

func BenchmarkPolicy(b *testing.B) {
	in := captured("deployment-create")
	runEach(b, in, []job{policyJob(in, 1, false), policyJob(in, 10, false)})
}

func runEach(b *testing.B, in fmt.Stringer, jobs []job) {
	for _, j := range jobs {
		for side, h := range map[string]http.Handler{"ours": j.ours, "peer": j.peer} {
			b.Run(in.String()+"/"+j.name+"/"+side, func(b *testing.B) {
				b.ReportAllocs()
				for call := caller(h, j.body); b.Loop(); {
					call()
				}
			})
		}
	}
}

package main

import (
	"net/http"
	"slices"
	"testing"
)

func TestBothSidesGiveTheSameAnswers(t *testing.T) {
	for _, in := range inputs() {
		for _, j := range jobsFor(in) {
			if err := j.verify(); err != nil {
				t.Errorf("%s: %v", in, err)
			}
		}
	}
}

func TestADifferenceIsNoticed(t *testing.T) {
	in := captured("pod-create-small")
	j := jobNamed("label", in)
	if j.peer = jobNamed("sidecar", in).peer; j.verify() == nil {
		t.Error("two different patches passed for the same")
	}
}

// BenchmarkInProcess is for profiling, on the inputs that are not held out.
func BenchmarkInProcess(b *testing.B) {
	for _, in := range slices.DeleteFunc(inputs(), func(in input) bool { return in.heldOut }) {
		for _, j := range jobsFor(in) {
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
}

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/workload"
)

// policyJob is that many named rules on a Deployment's template. The peer has a validator for each.
func policyJob(in input, rules int, reportAll bool) job {
	hasContainers := func(template *corev1.PodTemplateSpec) error {
		if len(template.Spec.Containers) == 0 {
			return errors.New("no containers")
		}
		return nil
	}
	checks := slices.Repeat([]func(*appsv1.Deployment) error{func(d *appsv1.Deployment) error { return hasContainers(&d.Spec.Template) }}, rules)
	j, wh := validating(fmt.Sprint(rules), in.create, allowed, checks...), newWebHook()
	wh.SetPolicy(path, webhooks.Policy{ReportAll: reportAll})
	for i := range rules {
		workload.Validate(wh, path, webhooks.Named(fmt.Sprint("rule-", i), func(_ context.Context, r *webhooks.Request[corev1.PodTemplateSpec]) error {
			return hasContainers(r.New)
		}))
	}
	if j.ours = wh; reportAll {
		j.name += ", with ReportAll"
	}
	return j
}

func reportPolicy(out io.Writer, in input) {
	t := newTable(out, "Named rules through workload.Validate, "+in.String(), "rules", "ratio", "µs", "peer")
	for _, j := range []job{policyJob(in, 1, false), policyJob(in, 10, false), policyJob(in, 10, true)} {
		a, b := j.measure()
		t.row(j.name, ratio(b.micros/a.micros), a.micros, b.micros)
	}
}

package report

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/codec"
	"github.com/hookmux/hookmux/webhooks/simulate"
)

// A Subject names an object, and where it was found.
type Subject struct {
	File       string      `json:"file,omitempty"`
	Line       int         `json:"line,omitempty"`
	APIVersion string      `json:"apiVersion"`
	Kind       string      `json:"kind"`
	Namespace  string      `json:"namespace"`
	Name       string      `json:"name"`
	Controller *Controller `json:"controller,omitempty"`
}

// A Controller is the owner that manages an object, and so the place to mend it.
type Controller struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

// ReadMetadata fills in the namespace, the name and the controller from an object's JSON.
func (s *Subject) ReadMetadata(object []byte) {
	var head struct {
		Metadata struct {
			Namespace       string                  `json:"namespace"`
			Name            string                  `json:"name"`
			GenerateName    string                  `json:"generateName"`
			OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
		} `json:"metadata"`
	}
	_ = codec.Unmarshal(object, &head) // the simulation reports a field of the wrong type
	s.Namespace = head.Metadata.Namespace
	s.Name = cmp.Or(head.Metadata.Name, head.Metadata.GenerateName)
	owner := metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: head.Metadata.OwnerReferences})
	if owner != nil {
		s.Controller = &Controller{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name}
	}
}

// A Record is the verdict on one object, and one line of -o json.
type Record struct {
	Subject
	Outcome webhooks.Outcome `json:"outcome"`

	Violations []Finding             `json:"violations,omitempty"`
	Warnings   []Finding             `json:"warnings,omitempty"`
	Failures   []Finding             `json:"failures,omitempty"`
	Excepted   []Finding             `json:"excepted,omitempty"`
	Operation  admissionv1.Operation `json:"operation,omitempty"`
	Paths      []simulate.Path       `json:"paths,omitempty"`
	Diff       string                `json:"diff,omitempty"`
}

// A Finding has a Line if it is a violation in a file.
type Finding struct {
	simulate.Finding
	Line int `json:"line,omitempty"`
}

func findingsOf(simulated ...simulate.Finding) (findings []Finding) {
	for _, f := range simulated {
		findings = append(findings, Finding{Finding: f})
	}
	return findings
}

// placeIn returns "file:line" for a finding about a field, and else "".
func (f Finding) placeIn(file string) string {
	if f.Line == 0 || f.Field == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", file, f.Line)
}

// Record describes what became of subject, or else why that is not known. It keeps
// no object alive. Unlike the other methods, it is safe for concurrent use.
func (p *Report) Record(subject Subject, result *simulate.Result, err error) *Record {
	if err != nil {
		failures := findingsOf(simulate.Finding{Message: err.Error()})
		return &Record{Subject: subject, Outcome: webhooks.OutcomeFailed, Failures: failures}
	}
	r := &Record{
		Subject:    subject,
		Outcome:    result.Outcome,
		Violations: findingsOf(result.Violations...),
		Warnings:   findingsOf(result.Warnings...),
		Failures:   findingsOf(failuresOf(result)...),
		Excepted:   findingsOf(result.Excepted...),
	}
	// A check that was not performed is no pass, whatever a cluster would make of it.
	if r.Failures != nil && r.Outcome != webhooks.OutcomeDenied {
		r.Outcome = webhooks.OutcomeFailed
	}
	if p.options.Explain {
		r.Operation = result.Operation
		r.Paths = result.Paths
	}
	if p.options.Diff && result.Object != result.Sent {
		r.Diff = diff(result.Sent, result.Object)
	}
	return r
}

func failuresOf(result *simulate.Result) (failures []simulate.Finding) {
	add := func(failure simulate.Finding) {
		if !slices.Contains(failures, failure) {
			failures = append(failures, failure)
		}
	}
	for _, path := range result.Paths {
		failure := simulate.Finding{Path: path.Path, Message: path.Failure}
		if path.Ignored {
			failure.Message += " (a cluster would go on, with failurePolicy Ignore)"
		}
		if path.Failure != "" {
			add(failure)
		}
	}
	for _, failure := range result.Overruled {
		add(failure)
	}
	return failures
}

func (r *Record) hasFindings() bool {
	return len(r.Violations)+len(r.Warnings)+len(r.Failures)+len(r.Excepted) > 0
}

func (r *Record) passedByException() bool {
	return r.Excepted != nil && r.Violations == nil && r.Failures == nil
}

func exceptionOf(f Finding) string { return f.Exception }

// ruleOf names a handler that has no name by its path.
func ruleOf(f Finding) string { return cmp.Or(f.Rule, f.Path) }

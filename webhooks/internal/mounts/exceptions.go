package mounts

import (
	"context"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
)

// Exceptions are what a WebHook is told to let through. Package exceptions provides them.
type Exceptions interface {
	// Current returns the exceptions that are stored now. It is nil if there are none, or they cannot be read.
	Current(ctx context.Context) ExceptionSet
	// Faults returns the exceptions that excuse nothing, by name, or why none can be read.
	Faults(ctx context.Context) ([]ExceptionFault, error)
	// IsWrittenBy reports whether r creates, changes or deletes an exception.
	IsWrittenBy(r *admissionv1.AdmissionRequest) bool
	// Dependency returns the look-up that finds the exceptions. No rule shares it.
	Dependency() Dependency
}

// An ExceptionSet never changes. Its methods return an exception that covers r now, or nil.
type ExceptionSet interface {
	ForRule(rule string, r *admissionv1.AdmissionRequest) *Exception
	ForPath(path string, r *admissionv1.AdmissionRequest) *Exception
}

// An Exception is what the requester is told of one.
type Exception struct {
	Name, Reason string
	Until        time.Time
}

// An ExceptionFault says why an exception excuses nothing. Problem is on one line.
type ExceptionFault struct{ Name, Problem string }

package exceptions

import (
	"context"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hookmux/hookmux/webhooks"
	"github.com/hookmux/hookmux/webhooks/internal/diag"
	"github.com/hookmux/hookmux/webhooks/internal/mounts"
	"github.com/hookmux/hookmux/webhooks/lookup"
)

// Enable has wh obey the exceptions that are kept as ConfigMaps in namespace. It declares
// a look-up of those, so something has to provide it, as for [lookup.For].
//
// Whoever may write ConfigMaps in namespace can then switch every rule off. Only RBAC decides who
// may: no handler of wh is called for a request that writes or deletes an exception.
//
// Enable panics if namespace is not one namespace's name, or if it was called for wh before.
func Enable(wh *webhooks.WebHook, namespace string) {
	if namespace == "" {
		panic("exceptions: Enable has no namespace; name the one whose ConfigMaps are exceptions")
	}
	s := &source{wh: wh, namespace: namespace}
	configMaps := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	s.configMaps = lookup.For[configMap](wh, configMaps, namespace)
	for _, d := range mounts.Of(wh).Dependencies() { // the last match is the one just declared
		if resource, in := d.Reads(); resource == configMaps && in == namespace {
			s.dependency = d
		}
	}
	if !mounts.Of(wh).SetExceptions(s) {
		panic("exceptions: Enable is called twice for one WebHook; keep all exceptions in one namespace")
	}
}

// A source implements [mounts.Exceptions]. It parses the ConfigMaps once for each change to them.
type source struct {
	wh         *webhooks.WebHook
	namespace  string
	configMaps *lookup.Objects[configMap]
	dependency mounts.Dependency

	parsing   sync.Mutex
	latest    atomic.Pointer[set]
	unreadLog diag.Throttle
}

func (s *source) Dependency() mounts.Dependency { return s.dependency }

func (s *source) IsWrittenBy(r *admissionv1.AdmissionRequest) bool {
	if r.Namespace != s.namespace || r.Resource.Group != "" || r.Resource.Resource != "configmaps" {
		return false
	}
	return strings.HasPrefix((&subject{request: r}).name(), namePrefix)
}

func (s *source) Current(ctx context.Context) mounts.ExceptionSet {
	current, err := s.read(ctx)
	if err != nil {
		if skipped, ok := s.unreadLog.Allow(); ok {
			entry := diag.Logger(s.wh.Logger).WithError(err)
			diag.WithSkipped(entry, skipped).Warn("cannot read the exceptions, so every rule is enforced")
		}
		return nil
	}
	if len(current.exceptions) == 0 {
		return nil
	}
	return current
}

func (s *source) Faults(ctx context.Context) ([]mounts.ExceptionFault, error) {
	current, err := s.read(ctx)
	if err != nil {
		return nil, err
	}
	return slices.Clone(current.faults), nil
}

func (s *source) read(ctx context.Context) (*set, error) {
	version, err := s.dependency.Version(ctx)
	if err != nil {
		return nil, err
	}
	if latest := s.latest.Load(); latest != nil && latest.version == version {
		return latest, nil
	}

	s.parsing.Lock()
	defer s.parsing.Unlock()
	before := s.latest.Load()
	if before != nil && before.version == version {
		return before, nil
	}
	configMaps, err := s.configMaps.List(ctx, s.namespace)
	if err != nil {
		return nil, err
	}
	current := newSet(version, configMaps)
	s.logNewFaults(before, current)
	s.latest.Store(current)
	return current, nil
}

func (s *source) logNewFaults(before, current *set) {
	for _, fault := range current.faults {
		if before == nil || !slices.Contains(before.faults, fault) {
			fields := logrus.Fields{"namespace": s.namespace, "exception": fault.Name, "cause": fault.Problem}
			diag.Logger(s.wh.Logger).WithFields(fields).Error("an exception has a fault, and excuses nothing")
		}
	}
}

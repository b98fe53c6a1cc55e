package webhooks

import (
	"slices"

	"github.com/hookmux/hookmux/webhooks/internal/mounts"
)

func (m sharedMux) AddDependency(d mounts.Dependency) {
	m.wh.mu.Lock()
	defer m.wh.mu.Unlock()
	m.wh.dependencies = append(m.wh.dependencies, d)
	m.wh.signalChange()
}

func (m sharedMux) Dependencies() []mounts.Dependency {
	m.wh.mu.RLock()
	defer m.wh.mu.RUnlock()
	return slices.Clone(m.wh.dependencies)
}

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

func (m sharedMux) Attach(key, value any) any {
	attached, _ := m.wh.attached.LoadOrStore(key, value)
	return attached
}

func (m sharedMux) Dependencies() []mounts.Dependency {
	m.wh.mu.RLock()
	defer m.wh.mu.RUnlock()
	return slices.Clone(m.wh.dependencies)
}

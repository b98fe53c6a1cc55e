package metrics

import "sync"

// sources are what a gauge asks at each scrape. They are safe for concurrent use.
type sources[T any] struct {
	mu   sync.Mutex
	list []T
}

func (s *sources[T]) observe(source T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = append(s.list, source)
}

func (s *sources[T]) all() []T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.list
}

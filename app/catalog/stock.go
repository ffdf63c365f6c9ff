package catalog

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// avoidFor is how long a refused plan is left alone.
const avoidFor = 3 * time.Minute

// Stock remembers the plans that UpCloud has just refused. Karpenter remembers
// nothing of a failed launch, and would ask for the same plan again at once.
// The zero value is ready to use.
type Stock struct {
	mu      sync.Mutex
	avoided map[string]time.Time
}

// Avoid takes a plan off offer for a while.
func (s *Stock) Avoid(plan string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.avoided == nil {
		s.avoided = map[string]time.Time{}
	}
	s.avoided[plan] = time.Now().Add(avoidFor)
}

// Avoided returns the names of the plans that are off offer now, sorted.
func (s *Stock) Avoided() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.avoided, func(_ string, until time.Time) bool { return !time.Now().Before(until) })
	return slices.Sorted(maps.Keys(s.avoided))
}

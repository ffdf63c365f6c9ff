package catalog

import (
	"slices"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
)

// Stock remembers the plans that UpCloud has just refused or taken back.
// Karpenter remembers nothing, and would ask for the same plan again at once.
// The zero value is ready to use.
type Stock struct {
	mu    sync.Mutex
	waits map[string]backoff.Wait
}

// Avoid takes a plan off offer for as long as the cause calls for.
func (s *Stock) Avoid(plan string, cause backoff.Cause) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waits == nil {
		s.waits = map[string]backoff.Wait{}
	}
	s.waits[plan] = s.waits[plan].After(cause, time.Now())
}

// Avoided returns the names of the plans that are off offer now, sorted.
func (s *Stock) Avoided() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var plans []string
	now := time.Now()
	for plan, wait := range s.waits {
		if wait.Active(now) {
			plans = append(plans, plan)
		}
	}
	slices.Sort(plans)
	return plans
}

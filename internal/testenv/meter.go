package testenv

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Meter is ports.Meter in memory. The zero value is ready to use.
type Meter struct {
	mu     sync.Mutex
	counts map[ports.Counter][]map[string]string
}

// Count implements ports.Meter.
func (m *Meter) Count(_ context.Context, counter ports.Counter, labels map[string]string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.counts == nil {
		m.counts = map[ports.Counter][]map[string]string{}
	}
	m.counts[counter] = append(m.counts[counter], labels)
}

// Counted returns one label's value for each time that the counter was incremented.
func (m *Meter) Counted(counter ports.Counter, label string) (values []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, labels := range m.counts[counter] {
		values = append(values, labels[label])
	}
	return values
}

// Add implements ports.Meter. The amount is kept as a label of that name.
func (m *Meter) Add(ctx context.Context, counter ports.Counter, amount float64, _ map[string]string) {
	m.Count(ctx, counter, map[string]string{"amount": fmt.Sprint(amount)})
}

// TimePhase implements ports.Meter.
func (*Meter) TimePhase(context.Context, string, string, time.Duration) {}

// RemoveDiskSeries implements ports.Meter.
func (*Meter) RemoveDiskSeries(server.DiskID) {}

// Watch implements ports.Meter.
func (*Meter) Watch(func(context.Context) []ports.Reading) error { return nil }

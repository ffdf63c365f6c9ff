package testbed

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

// Stage is a delay during a node's start-up.
type Stage int

// The stages, in order.
const (
	// UserData is the time between a server's start and cloud-init.
	UserData Stage = iota
	// Cilium is the time between a Node turning Ready and Cilium removing its taint.
	Cilium
	// DevicePlugin is the time between that and a GPU node reporting its GPUs.
	DevicePlugin
)

// Timing is how long everything simulated takes. The zero value is instant.
type Timing struct {
	Cloud  upcloudtest.Timing
	Stages map[Stage]time.Duration
}

// Fast boots a server in about three seconds.
func Fast() Timing {
	return Timing{
		Cloud:  upcloudtest.Timing{CreateAnswer: 300 * time.Millisecond, Boot: 2500 * time.Millisecond, Stop: time.Second, Attach: 300 * time.Millisecond},
		Stages: map[Stage]time.Duration{UserData: 500 * time.Millisecond, Cilium: time.Second, DevicePlugin: 2 * time.Second},
	}
}

// Recorded has real durations. The cloud's figures and the first stage are mid-range values from published recordings
// of UpCloud's API, and from its documentation for the firewall. The other two stages and Attach are guesses.
func Recorded() Timing {
	return Timing{
		Cloud: upcloudtest.Timing{
			CreateAnswer: 12 * time.Second, Boot: 90 * time.Second, Stop: 90 * time.Second, HardStop: 20 * time.Second,
			Attach: 10 * time.Second, FirewallRules: 110 * time.Second,
		},
		Stages: map[Stage]time.Duration{UserData: 18 * time.Second, Cilium: 35 * time.Second, DevicePlugin: time.Minute},
	}
}

// ParseTiming returns the timing of that name.
func ParseTiming(name string) (Timing, error) {
	switch name {
	case "instant":
		return Timing{}, nil
	case "fast":
		return Fast(), nil
	case "recorded":
		return Recorded(), nil
	}
	return Timing{}, fmt.Errorf("--timing %q is unknown; use instant, fast or recorded", name)
}

// gates lets a test keep nodes in a stage for as long as it needs, without guessing a duration.
type gates struct {
	mu   sync.Mutex
	held map[Stage]chan struct{}
}

// Hold keeps every node in the stage until release is called.
func (g *gates) Hold(stage Stage) (release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.held == nil {
		g.held = map[Stage]chan struct{}{}
	}
	if g.held[stage] == nil {
		g.held[stage] = make(chan struct{})
	}
	return func() { g.release(stage) }
}

func (g *gates) release(stage Stage) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if gate := g.held[stage]; gate != nil {
		close(gate)
		delete(g.held, stage)
	}
}

func (g *gates) pass(ctx context.Context, stage Stage, delay time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(delay):
	}
	g.mu.Lock()
	gate := g.held[stage]
	g.mu.Unlock()
	if gate != nil {
		select {
		case <-ctx.Done():
		case <-gate:
		}
	}
	return ctx.Err()
}

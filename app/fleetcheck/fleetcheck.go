// Package fleetcheck compares the cluster's servers with its NodeClaims. It runs
// interruption handling, for NodeClaims whose server has died, and garbage
// collection, for servers, disks and Nodes that have no NodeClaim.
//
// Both use one listing per check, so calls to UpCloud do not grow with the fleet.
package fleetcheck

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/internal/event"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/internal/garbagecollection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/internal/interruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	// interval leaves time to confirm an interruption and handle it within a minute.
	interval = 15 * time.Second
	// maxCollectionInterval applies if the grace period is longer.
	maxCollectionInterval = 5 * time.Minute
)

// Config is what a Checker needs.
type Config struct {
	Owner server.Owner
	// Grace is how long an orphan is kept.
	Grace time.Duration
	// Period is 0 if no stopped server is kept for its paid time.
	Period               billing.Period
	Fleet                *fleet.Fleet
	Catalog              *catalog.Catalog
	UnavailableOfferings *catalog.UnavailableOfferings
	Servers              ports.Servers
	Disks                ports.Disks
	Claims               ports.Claims
	Nodes                ports.Nodes
	Meter                ports.Meter
	Tracer               ports.Tracer
}

// Event is something to report to the operator.
type Event = event.Event

// Checker checks the fleet. It is not safe for concurrent use.
type Checker struct {
	fleet         *fleet.Fleet
	claims        ports.Claims
	tracer        ports.Tracer
	grace         time.Duration
	interruptions *interruption.Handler
	collector     *garbagecollection.Collector

	nextCollection time.Time
}

// New returns a Checker whose first check includes garbage collection.
func New(c Config) *Checker {
	return &Checker{
		fleet:  c.Fleet,
		claims: c.Claims,
		tracer: c.Tracer,
		grace:  c.Grace,
		interruptions: &interruption.Handler{
			Fleet: c.Fleet, UnavailableOfferings: c.UnavailableOfferings, Claims: c.Claims, Nodes: c.Nodes, Meter: c.Meter, Period: c.Period,
		},
		collector: &garbagecollection.Collector{
			Owner: c.Owner, Grace: c.Grace, Fleet: c.Fleet, Catalog: c.Catalog, Servers: c.Servers, Disks: c.Disks, Claims: c.Claims, Nodes: c.Nodes, Meter: c.Meter,
		},
	}
}

// OrphanTimers is the part of the Checker that must survive a restart. It is safe for concurrent use.
func (c *Checker) OrphanTimers() state.Part { return &c.collector.Timers }

// Interval is how long to wait between checks.
func (c *Checker) Interval() time.Duration { return min(interval, c.grace) }

// Check handles interruptions, and collects garbage if that is due. The events are valid even with an error.
func (c *Checker) Check(ctx context.Context) ([]Event, error) {
	var events event.List
	// Users' trace queries know the span by this name.
	err := c.tracer.Trace(ctx, "patrol", nil, func(ctx context.Context) error { return c.check(ctx, &events) })
	return events, err
}

func (c *Checker) check(ctx context.Context, events *event.List) error {
	began := time.Now()
	servers, err := c.fleet.Inventory(ctx)
	if err != nil {
		return err
	}
	interruptionErr := c.interruptions.Handle(ctx, servers, events)
	joinedErr := c.markJoined(ctx, servers)
	if began.Before(c.nextCollection) {
		return errors.Join(interruptionErr, joinedErr)
	}
	finished, err := c.collector.Collect(ctx, servers, events)
	if finished && err == nil {
		// One interval early, so that the check that is due does not miss the time by a moment.
		c.nextCollection = began.Add(min(c.grace, maxCollectionInterval) - c.Interval())
	}
	return errors.Join(interruptionErr, joinedErr, err)
}

// markJoined puts the servers whose nodes have registered under the safety stop of garbage collection.
func (c *Checker) markJoined(ctx context.Context, servers []server.Server) error {
	claims, err := c.claims.Launched(ctx)
	if err != nil {
		return err
	}
	var joined []server.ID
	for _, s := range servers {
		hasRegistered := func(claim ports.LaunchedClaim) bool {
			return claim.Server == s.ID && claim.NodeName != "" && !claim.Deleting
		}
		if s.NeverJoined() && slices.ContainsFunc(claims, hasRegistered) {
			joined = append(joined, s.ID)
		}
	}
	if len(joined) == 0 {
		return nil
	}
	return c.fleet.MarkJoined(ctx, joined)
}

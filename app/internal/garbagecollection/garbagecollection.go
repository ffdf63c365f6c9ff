// Package garbagecollection deletes orphans: servers, root disks and Nodes that have no NodeClaim.
package garbagecollection

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/internal/event"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Collector collects orphans. It is not safe for concurrent use.
type Collector struct {
	Owner server.Owner
	// Grace is how long an orphan is kept.
	Grace   time.Duration
	Fleet   *fleet.Fleet
	Catalog *catalog.Catalog
	Servers ports.Servers
	Disks   ports.Disks
	Claims  ports.Claims
	Nodes   ports.Nodes
	Meter   ports.Meter

	Timers Timers
}

// Collect takes a listing of the fleet. It reports false if an orphaned server needs another call soon.
func (c *Collector) Collect(ctx context.Context, servers []server.Server, events *event.List) (finished bool, _ error) {
	known := c.Catalog.Snapshot()
	if err := known.MissingToJoin(); err != nil {
		return false, err
	}
	// With another cluster's ID, every server of that cluster would look like an orphan from here.
	if !c.Nodes.IsCluster(known.ControlPlane.Value) {
		c.halt(ctx, events, "UPCLOUD_KUBERNETES_CLUSTER_ID names a cluster with another CA than this one's", "correct it")
		return true, nil
	}
	disks, err := c.Disks.ListDisks(ctx, c.Owner.RootDisks())
	if err != nil {
		return false, err
	}
	c.Fleet.ForgetDeletedDisks(ctx, disks)
	nodes, err := c.Nodes.List(ctx)
	if err != nil {
		return false, err
	}
	// NodeClaims are read last, and not from a cache. Everything listed above had a
	// NodeClaim when it was made, so one that is missing now has been deleted.
	claims, err := c.Claims.ListLive(ctx)
	if err != nil {
		return false, err
	}
	orphans, err := c.findOrphanedServers(ctx, servers, claims, nodes, events)
	if err != nil {
		return false, err
	}
	if joined := len(servers) - orphans.neverJoined; server.TooMany(orphans.running, joined) {
		c.halt(ctx, events, fmt.Sprintf("%d of %d servers have no NodeClaim", orphans.running, joined),
			"restore the NodeClaims with their status, or stop in UpCloud the servers that should be deleted")
		finished, err := c.deleteServers(ctx, slices.DeleteFunc(orphans.due, func(s server.Server) bool { return !s.NeverJoined() }), events)
		return finished && orphans.inGracePeriod == 0, err
	}
	serversFinished, serversErr := c.deleteServers(ctx, orphans.due, events)
	disksErr := c.deleteDisks(ctx, claims, disks, events)
	nodesErr := c.deleteNodes(ctx, claims, nodes, events)
	return serversFinished && orphans.inGracePeriod == 0, errors.Join(serversErr, disksErr, nodesErr)
}

func (c *Collector) graceHasEnded(since time.Time) bool {
	return server.IsOlderThan(since, c.Grace, time.Now())
}

func (c *Collector) halt(ctx context.Context, events *event.List, cause, fix string) {
	c.Meter.Count(ctx, ports.SafetyStops, map[string]string{"loop": "sweep"})
	events.Warning("SweepHalted", "%s, so garbage collection is stopped; %s", cause, fix)
}

func (c *Collector) recordDeletion(ctx context.Context, events *event.List, resource, format string, args ...any) {
	c.Meter.Count(ctx, ports.OrphansDeleted, map[string]string{"resource": resource})
	events.Normal("OrphanRemoved", format, args...)
}

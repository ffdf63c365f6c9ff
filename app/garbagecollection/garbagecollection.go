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
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// maxInterval applies if the grace period is longer.
const maxInterval = 5 * time.Minute

// Collector collects orphans. It is not safe for concurrent use.
type Collector struct {
	owner   server.Owner
	grace   server.GracePeriod
	fleet   *fleet.Fleet
	catalog *catalog.Catalog
	servers ports.Servers
	disks   ports.Disks
	claims  ports.Claims
	nodes   ports.Nodes
	meter   ports.Meter
	events  ports.Events
	timers  *Timers

	nextCollection time.Time
}

func NewCollector(
	owner server.Owner, grace server.GracePeriod, ownServers *fleet.Fleet, known *catalog.Catalog, servers ports.Servers,
	disks ports.Disks, claims ports.Claims, nodes ports.Nodes, meter ports.Meter, events ports.Events, timers *Timers,
) *Collector {
	return &Collector{
		owner: owner, grace: grace, fleet: ownServers, catalog: known, servers: servers, disks: disks, claims: claims,
		nodes: nodes, meter: meter, events: events, timers: timers,
	}
}

// CollectIfDue takes a listing of the fleet, and the time until the next call. The first call always collects.
func (c *Collector) CollectIfDue(ctx context.Context, servers []server.Server, untilNextCall time.Duration) error {
	began := time.Now()
	joinedErr := c.markJoined(ctx, servers)
	if began.Before(c.nextCollection) {
		return joinedErr
	}
	finished, err := c.Collect(ctx, servers)
	if finished && err == nil {
		// One call early, so that the call that is due does not miss the time by a moment.
		c.nextCollection = began.Add(min(time.Duration(c.grace), maxInterval) - untilNextCall)
	}
	return errors.Join(joinedErr, err)
}

// Collect reports false if an orphaned server needs another call soon.
func (c *Collector) Collect(ctx context.Context, servers []server.Server) (finished bool, _ error) {
	known := c.catalog.Snapshot()
	if err := known.MissingToJoin(); err != nil {
		return false, err
	}
	// With another cluster's ID, every server of that cluster would look like an orphan from here.
	if !c.nodes.IsCluster(known.ControlPlane.Value) {
		c.halt(ctx, "UPCLOUD_KUBERNETES_CLUSTER_ID names a cluster with another CA than this one's", "correct it")
		return true, nil
	}
	disks, err := c.disks.ListDisks(ctx, c.owner.RootDisks())
	if err != nil {
		return false, err
	}
	c.fleet.ForgetDeletedDisks(ctx, disks)
	nodes, err := c.nodes.List(ctx)
	if err != nil {
		return false, err
	}
	// NodeClaims are read last, and not from a cache. Everything listed above had a
	// NodeClaim when it was made, so one that is missing now has been deleted.
	claims, err := c.claims.ListLive(ctx)
	if err != nil {
		return false, err
	}
	orphans, err := c.findOrphanedServers(ctx, servers, claims, nodes)
	if err != nil {
		return false, err
	}
	if joined := len(servers) - orphans.neverJoined; server.TooMany(orphans.running, joined) {
		c.halt(ctx, fmt.Sprintf("%d of %d servers have no NodeClaim", orphans.running, joined),
			"restore the NodeClaims with their status, or stop in UpCloud the servers that should be deleted")
		finished, err := c.deleteServers(ctx, slices.DeleteFunc(orphans.due, func(s server.Server) bool { return !s.NeverJoined() }))
		return finished && orphans.inGracePeriod == 0, err
	}
	serversFinished, serversErr := c.deleteServers(ctx, orphans.due)
	disksErr := c.deleteDisks(ctx, claims, disks)
	nodesErr := c.deleteNodes(ctx, claims, nodes)
	return serversFinished && orphans.inGracePeriod == 0, errors.Join(serversErr, disksErr, nodesErr)
}

func (c *Collector) graceHasEnded(since time.Time) bool { return c.grace.HasEnded(since, time.Now()) }

func (c *Collector) halt(ctx context.Context, cause, fix string) {
	c.meter.Count(ctx, ports.SafetyStops, map[string]string{"loop": "sweep"})
	c.events.Warning(ctx, "SweepHalted", "%s, so garbage collection is stopped; %s", cause, fix)
}

func (c *Collector) recordDeletion(ctx context.Context, resource, format string, args ...any) {
	c.meter.Count(ctx, ports.OrphansDeleted, map[string]string{"resource": resource})
	c.events.Normal(ctx, "OrphanRemoved", format, args...)
}

func (c *Collector) deleteDisks(ctx context.Context, claims server.ClaimList, disks []server.Disk) (err error) {
	for _, disk := range disks {
		if !c.owner.IsOrphanDisk(claims, disk) || !c.graceHasEnded(disk.Created) {
			continue
		}
		deleteErr := c.fleet.RemoveRootDisk(ctx, disk.ID, c.owner.RootDisks())
		switch leftBehind, isLeftBehind := errors.AsType[*fleet.LeftBehindError](deleteErr); {
		case deleteErr == nil:
			c.recordDeletion(ctx, "disk", "Deleted root disk %s (%s), which no NodeClaim used", disk.ID, disk.Title)
		case isLeftBehind:
			c.events.Warning(ctx, "DiskLeftBehind", "%v", leftBehind)
		case !errors.Is(deleteErr, fault.WrongState) && !errors.Is(deleteErr, fault.NotFound):
			err = errors.Join(err, deleteErr)
		}
	}
	return err
}

func (c *Collector) deleteNodes(ctx context.Context, claims server.ClaimList, nodes []server.Node) (err error) {
	for _, node := range nodes {
		if !claims.Holds(node.Server) && !node.Ready && c.graceHasEnded(node.Created) {
			err = errors.Join(err, c.deleteNodeIfServerIsGone(ctx, node))
		}
	}
	return err
}

func (c *Collector) deleteNodeIfServerIsGone(ctx context.Context, node server.Node) error {
	if _, err := c.servers.GetServer(ctx, node.Server); !errors.Is(err, fault.NotFound) {
		return err
	}
	if err := c.nodes.Delete(ctx, node.Name); err != nil {
		return err
	}
	c.recordDeletion(ctx, "node", "Deleted Node %s, which had no NodeClaim and no server", node.Name)
	return nil
}

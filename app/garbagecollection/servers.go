package garbagecollection

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// stuckAfter is several times what a stop and a delete take.
const stuckAfter = 10 * time.Minute

type orphanedServers struct {
	// due are to be deleted now. running counts those of them that a mistake would harm.
	due           []server.Server
	running       int
	inGracePeriod int
	// neverJoined counts those that the safety stop ignores, whether due or not.
	neverJoined int
}

func (c *Collector) findOrphanedServers(
	ctx context.Context, servers []server.Server, claims server.ClaimList, nodes []server.Node,
) (orphans orphanedServers, _ error) {
	unclaimed := slices.DeleteFunc(slices.Clone(servers), claims.IsClaimed)
	// The grace period counts from now, however old the server is: its NodeClaim may be being restored from a backup.
	timers := c.timers.track(unclaimed)
	for _, s := range unclaimed {
		if s.NeverJoined() {
			orphans.neverJoined++
		}
		if !c.graceHasEnded(timers[s.ID].FirstSeen) {
			orphans.inGracePeriod++
			continue
		}
		busyNode, err := c.nodeWithPods(ctx, s.ID, nodes)
		if err != nil {
			return orphanedServers{}, err
		}
		if busyNode != "" {
			c.events.Warning(ctx, "OrphanSpared", "Server %s has no NodeClaim, but its Node %s is Ready and runs pods, so it is kept; drain the Node to have it deleted", s.ID, busyNode)
			continue
		}
		orphans.due = append(orphans.due, s)
		if claims.IsOrphan(s) && s.State == server.Started && !s.NeverJoined() {
			orphans.running++
		}
	}
	return orphans, nil
}

// nodeWithPods names the server's Node, if that is Ready and runs pods.
func (c *Collector) nodeWithPods(ctx context.Context, id server.ID, nodes []server.Node) (string, error) {
	i := slices.IndexFunc(nodes, func(n server.Node) bool { return n.Server == id && n.Ready })
	if i < 0 {
		return "", nil
	}
	runsPods, err := c.nodes.RunsPods(ctx, nodes[i].Name)
	if err != nil || !runsPods {
		return "", err
	}
	return nodes[i].Name, nil
}

// deleteServers takes one step for each. A deleted server is unfinished too, because its disk and its Node remain.
func (c *Collector) deleteServers(ctx context.Context, orphans []server.Server) (finished bool, err error) {
	stuck := 0
	for _, s := range orphans {
		deletionBegan := c.timers.beginDeletion(s.ID)
		gone, deleteErr := c.fleet.RemoveServer(ctx, s.ID)
		switch {
		case gone:
			// The safety stop may keep the disks of all other orphans. If this fails, the disk is collected with those.
			if s.NeverJoined() {
				_, _ = c.fleet.Terminate(ctx, server.Member{Claim: s.Claim(), Server: s.ID}, server.NotDrained)
			}
			c.recordDeletion(ctx, "server", "Deleted server %s (%s), which no NodeClaim used", s.ID, s.Hostname)
		case !errors.Is(deleteErr, fault.WrongState):
			err = errors.Join(err, deleteErr)
		case time.Since(deletionBegan) > stuckAfter:
			c.events.Warning(ctx, "OrphanStuck", "Server %s has no NodeClaim and is still billed, because UpCloud keeps it in state %s; if that lasts, ask UpCloud's support", s.ID, s.State)
			stuck++
		}
	}
	return stuck == len(orphans), err
}

// markJoined puts the servers whose nodes have registered under the safety stop.
func (c *Collector) markJoined(ctx context.Context, servers []server.Server) error {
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
	return c.fleet.MarkJoined(ctx, joined)
}

// orphanTimers is when a server was first seen without a NodeClaim, and when its deletion began. Its JSON is a stored format.
type orphanTimers struct {
	FirstSeen     time.Time `json:"firstSeen"`
	DeletionBegan time.Time `json:"deletionBegan,omitzero"`
}

// Timers holds the timers of each orphaned server. It is safe for concurrent use, and the zero value is ready to use.
type Timers struct {
	state.Guarded[map[server.ID]orphanTimers]
}

// track starts a timer for each new orphan, and drops those of all other servers. It returns a copy of the timers.
func (t *Timers) track(orphans []server.Server) map[server.ID]orphanTimers {
	t.Lock()
	defer t.Unlock()
	previous := t.Value
	t.Value = map[server.ID]orphanTimers{}
	for _, s := range orphans {
		timers := previous[s.ID]
		timers.FirstSeen = cmp.Or(timers.FirstSeen, time.Now())
		t.Value[s.ID] = timers
	}
	return maps.Clone(t.Value)
}

// beginDeletion returns when it was first called for the server.
func (t *Timers) beginDeletion(id server.ID) time.Time {
	t.Lock()
	defer t.Unlock()
	timers := t.Value[id]
	timers.DeletionBegan = cmp.Or(timers.DeletionBegan, time.Now())
	t.Value[id] = timers
	return timers.DeletionBegan
}

// Package cleanup finds and removes what a cluster's Karpenter has left in an account.
package cleanup

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// pollInterval is how often a teardown takes its next step.
const pollInterval = 2 * time.Second

// Cleaner cleans up after one cluster.
type Cleaner struct {
	owner   server.Owner
	fleet   *fleet.Fleet
	servers ports.Servers
	disks   ports.Disks
	prices  ports.Prices
}

func New(owner server.Owner, ownServers *fleet.Fleet, servers ports.Servers, disks ports.Disks, prices ports.Prices) *Cleaner {
	return &Cleaner{owner, ownServers, servers, disks, prices}
}

// Leftover is a server with its root disk, or a root disk alone.
type Leftover struct {
	// Server is the zero value for a disk with no server. Disk is the zero value if the server's root disk is not known.
	Server server.Server
	Disk   server.Disk
	// Rate is 0 if UpCloud has no price.
	Rate     pricing.Rate
	Currency string
}

// Find lists the servers and disks that have no NodeClaim, and changes nothing. It never returns a data volume.
// It reads the NodeClaims last, so that everything listed already had its own.
func (c *Cleaner) Find(ctx context.Context, readClaims func(context.Context) (server.ClaimList, error)) (leftovers []Leftover, _ error) {
	listed, err := c.servers.ListServers(ctx, c.owner.Fleet())
	if err != nil {
		return nil, err
	}
	disks, disksErr := c.disks.ListDisks(ctx, c.owner.RootDisks())
	claims, err := readClaims(ctx)
	if err != nil {
		return nil, err
	}
	for _, each := range listed {
		if claims.IsClaimed(each) {
			continue
		}
		s, err := c.fleet.Get(ctx, each.ID)
		if errors.Is(err, fault.NotFound) {
			continue
		} else if err != nil {
			return nil, err
		}
		root, found := c.owner.RootDisk(s, s.Claim())
		if !found {
			root, _ = s.InheritedRootDisk()
		}
		leftovers = append(leftovers, Leftover{Server: s, Disk: root})
	}
	for _, disk := range disks {
		if c.owner.IsOrphanDisk(claims, disk) && !slices.ContainsFunc(leftovers, func(l Leftover) bool { return l.Disk.ID == disk.ID }) {
			leftovers = append(leftovers, Leftover{Disk: disk})
		}
	}
	if len(leftovers) > 0 {
		c.price(ctx, leftovers)
	}
	return leftovers, disksErr
}

// NoClaims makes Find list everything.
func NoClaims(context.Context) (server.ClaimList, error) { return nil, nil }

// ClusterHasNodeGroups distinguishes a deleted cluster from one that the token cannot see.
func (c *Cleaner) ClusterHasNodeGroups(ctx context.Context) (bool, error) {
	members, err := c.servers.ListServers(ctx, c.owner.ClusterLabels())
	return slices.ContainsFunc(members, func(s server.Server) bool { return !c.owner.Owns(s) }), err
}

// OtherClusters counts the servers of each other cluster's Karpenter in the account.
func (c *Cleaner) OtherClusters(ctx context.Context) (map[cluster.ID]int, error) {
	servers, err := c.servers.ListServers(ctx, server.AnyFleet())
	counts := map[cluster.ID]int{}
	for _, s := range servers {
		if id := s.Labels.Cluster(); id != "" && id != c.owner.Cluster {
			counts[id]++
		}
	}
	return counts, err
}

// price leaves a rate at 0 if it cannot read it. The list is still useful without prices.
func (c *Cleaner) price(ctx context.Context, leftovers []Leftover) {
	plans, _ := c.prices.ListPlans(ctx)
	byZone := map[string]pricing.List{}
	for i := range leftovers {
		l := &leftovers[i]
		if l.Disk.ID != "" {
			if detailed, err := c.disks.GetDisk(ctx, l.Disk.ID); err == nil {
				l.Disk = detailed
			}
		}
		zone := max(l.Server.Zone, l.Disk.Zone)
		if _, read := byZone[zone]; !read {
			byZone[zone], _ = c.prices.GetPrices(ctx, zone)
		}
		prices := byZone[zone]
		l.Currency = prices.Currency
		l.Rate = prices.StoragePerGB[l.Disk.Tier] * pricing.Rate(l.Disk.SizeGB)
		if j := slices.IndexFunc(plans, func(p plan.Plan) bool { return p.Name == l.Server.Plan }); j >= 0 {
			quote, _ := prices.Quote(plans[j], plan.Disk{SizeGB: l.Disk.SizeGB, Tier: l.Disk.Tier}, l.Server.Public)
			l.Rate = max(quote.Total(), prices.Plans[l.Server.Plan])
			// A plan that bundles no disk is billed only while it runs.
			if l.Server.State == server.Stopped && !plans[j].IsBundle() {
				l.Rate = quote.Disk + quote.Address
			}
		}
	}
}

// Remove returns once the leftover is gone. It may be interrupted, and repeated.
func (c *Cleaner) Remove(ctx context.Context, l Leftover) error {
	for {
		gone, err := c.step(ctx, l)
		if gone || err != nil && !fault.IsTransient(err) || errors.Is(err, fleet.ErrNotOurs) {
			return err
		}
		select {
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(pollInterval):
		}
	}
}

func (c *Cleaner) step(ctx context.Context, l Leftover) (gone bool, err error) {
	if l.Server.ID != "" {
		return c.fleet.Terminate(ctx, server.Member{Claim: l.Server.Claim(), Server: l.Server.ID, RootDisk: l.Disk.ID}, server.NotDrained)
	}
	err = c.fleet.RemoveRootDisk(ctx, l.Disk.ID, c.owner.RootDisks())
	if errors.Is(err, fault.NotFound) {
		return true, nil
	}
	return err == nil, err
}

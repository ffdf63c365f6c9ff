package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	// interval is the time between refreshes. It decides how soon a cluster upgrade or a raised quota is noticed.
	interval = time.Minute
	// retryInterval applies while something needed for a launch has never been read.
	retryInterval = 5 * time.Second
	// slowMaxAge is for data that rarely changes: plans, prices, templates and the network.
	slowMaxAge = 15 * time.Minute
	// controlPlaneMaxAge is long because reading it fetches an administrator's key.
	controlPlaneMaxAge = 24 * time.Hour
)

// Endpoint overrides the address that nodes join, unless it is empty.
type Endpoint string

// Catalog holds the latest Snapshot.
type Catalog struct {
	clusterID cluster.ID
	endpoint  Endpoint
	clusters  ports.Clusters
	prices    ports.Prices
	accounts  ports.Accounts
	dns       ports.ClusterDNS
	tracer    ports.Tracer
	// quota and the unavailable offerings are refreshed with the rest.
	quota       *Quota
	unavailable *UnavailableOfferings

	// refreshing allows one refresh at a time. Readers never wait for it.
	refreshing *semaphore.Weighted
	current    atomic.Pointer[Snapshot]
}

// New returns a Catalog that is empty until its first Refresh.
func New(
	clusterID cluster.ID, endpoint Endpoint, clusters ports.Clusters, prices ports.Prices, accounts ports.Accounts,
	dns ports.ClusterDNS, tracer ports.Tracer, accountQuota *Quota, unavailable *UnavailableOfferings,
) *Catalog {
	return &Catalog{
		clusterID: clusterID, endpoint: endpoint, clusters: clusters, prices: prices, accounts: accounts, dns: dns,
		tracer: tracer, quota: accountQuota, unavailable: unavailable, refreshing: semaphore.NewWeighted(1),
	}
}

// Snapshot returns what is known now, with no I/O.
func (c *Catalog) Snapshot() *Snapshot { return cmp.Or(c.current.Load(), &Snapshot{}) }

// Currency is that of all prices. It is empty until they have been read.
func (c *Catalog) Currency() string { return c.Snapshot().PriceList.Value.Prices.Currency }

// Quota returns the account's quota.
func (c *Catalog) Quota() *Quota { return c.quota }

// UnavailableOfferings returns the plans that cannot be launched in the zone now.
func (c *Catalog) UnavailableOfferings() *UnavailableOfferings { return c.unavailable }

// Availability returns what quota and capacity allow a NodeClass now, with no I/O.
func (c *Catalog) Availability(class nodeclass.Version) offer.Availability {
	return offer.Availability{BackOffs: c.unavailable.BackOffs(class), Quota: c.quota.Levels()}
}

// RefreshIn is how long to wait before the next Refresh.
func (c *Catalog) RefreshIn() time.Duration {
	if s := c.Snapshot(); !s.complete() || s.Cluster.Err != nil {
		return retryInterval
	}
	return interval
}

// Fresh returns a snapshot, and refreshes it first if it is older than the refresh loop allows.
// A replica that has just become leader did not run that loop while on standby.
func (c *Catalog) Fresh(ctx context.Context) *Snapshot {
	if time.Since(c.Snapshot().refreshedAt) > 2*interval {
		_ = c.Refresh(ctx) // Each value holds its own error.
	}
	return c.Snapshot()
}

// Refresh reads all data that is due. It returns every error. Data that could not be read keeps its last good value.
func (c *Catalog) Refresh(ctx context.Context) error {
	if err := c.refreshing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer c.refreshing.Release(1)
	return c.tracer.Trace(ctx, "refresh catalog", nil, func(ctx context.Context) error {
		next := *c.Snapshot()
		next.refreshedAt = time.Now()
		defer c.current.Store(&next)

		next.Cluster.refresh(0, func() (cluster.Cluster, error) { return c.clusters.GetCluster(ctx, c.clusterID) })
		if next.Cluster.Err != nil {
			c.unavailable.setSoldOut(nil)
			return next.Cluster.Err // The rest would fail the same way.
		}
		uks := next.Cluster.Value
		var reads sync.WaitGroup
		var quotaErr error
		for _, read := range []func(){
			func() { quotaErr = c.quota.Refresh(ctx) },
			func() {
				// If the call fails, no plan counts as sold out. A create request will show whether one is.
				soldOut, _ := c.prices.ListSoldOut(ctx, uks.Zone)
				c.unavailable.setSoldOut(soldOut)
			},
			func() { next.DNS.refresh(0, func() (netip.Addr, error) { return c.dns.Address(ctx) }) },
			func() {
				next.Templates.refresh(templatesMaxAge(uks, next.Templates.Value), func() ([]cluster.Template, error) { return c.templates(ctx, uks) })
			},
			func() { c.refreshNodeLimit(ctx, &next) },
			func() {
				next.PriceList.refresh(slowMaxAge, func() (PriceList, error) { return c.priceList(ctx, uks.Zone) })
			},
			func() {
				next.Network.refresh(slowMaxAge, func() (cluster.Network, error) { return c.clusters.GetNetwork(ctx, uks.NetworkID) })
			},
			func() {
				next.ControlPlane.refresh(controlPlaneMaxAge, func() (cluster.ControlPlane, error) { return c.controlPlane(ctx) })
			},
		} {
			reads.Go(read)
		}
		reads.Wait()
		return errors.Join(next.DNS.Err, next.Templates.Err, next.PriceList.Err, next.Network.Err, next.ControlPlane.Err, quotaErr)
	})
}

// refreshNodeLimit keeps the documented limit unless UpCloud lists one for the cluster's plan. A failure is therefore not an error.
func (c *Catalog) refreshNodeLimit(ctx context.Context, next *Snapshot) {
	if time.Since(next.nodeLimitsTriedAt) >= slowMaxAge {
		next.nodeLimitsTriedAt = time.Now()
		next.nodeLimits.refresh(0, func() (map[string]int, error) { return c.clusters.GetNodeLimits(ctx) })
	}
	uks := &next.Cluster.Value
	uks.MaxNodes = cmp.Or(next.nodeLimits.Value[uks.Plan], uks.MaxNodes)
}

// Unreadable describes what UpCloud's latest responses held that could not be read, with no I/O.
func (c *Catalog) Unreadable() (problems []advice.Problem) {
	const most = 10
	entries := c.accounts.Unreadable()
	if len(entries) > most {
		entries = append(entries[:most], fmt.Sprintf("%d more entries", len(entries)-most))
	}
	for _, entry := range entries {
		problems = append(problems, advice.Problem{Cause: "UpCloud's response is not understood for " + entry, Fix: "upgrade karpenter-upcloud, or report this"})
	}
	return problems
}

func (c *Catalog) controlPlane(ctx context.Context) (cluster.ControlPlane, error) {
	controlPlane, err := c.clusters.GetControlPlane(ctx, c.clusterID)
	controlPlane.Endpoint = cmp.Or(string(c.endpoint), controlPlane.Endpoint)
	return controlPlane, err
}

// templatesMaxAge is 0 while the cluster's own template or that of its GPU node groups is missing, for example after an upgrade.
func templatesMaxAge(uks cluster.Cluster, known []cluster.Template) time.Duration {
	if choice, err := uks.Follow(known, cluster.Template{}); err != nil || choice.Warning.Cause != "" {
		return 0
	}
	if len(uks.GPUTemplates) > 0 && uks.GPUTemplate(known).ID == "" {
		return 0
	}
	return slowMaxAge
}

// templates adds those of the cluster's node groups, since the listing may hide UKS templates.
func (c *Catalog) templates(ctx context.Context, uks cluster.Cluster) ([]cluster.Template, error) {
	templates, err := c.clusters.ListTemplates(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range uks.NodeGroupTemplates {
		if slices.ContainsFunc(templates, func(t cluster.Template) bool { return t.ID == id }) {
			continue
		}
		if template, err := c.clusters.GetTemplate(ctx, id); err == nil {
			templates = append(templates, template)
		} else if fault.IsTransient(err) {
			return nil, err
		}
	}
	return templates, nil
}

func (c *Catalog) priceList(ctx context.Context, zone string) (PriceList, error) {
	plans, err := c.prices.ListPlans(ctx)
	if err != nil {
		return PriceList{}, err
	}
	prices, err := c.prices.GetPrices(ctx, zone)
	if err != nil {
		return PriceList{}, err
	}
	list := PriceList{Plans: plans, Prices: prices}
	// UpCloud does not remove half of its plans at once, so such a response is incomplete.
	now := list.pricedPlans()
	before := c.Snapshot().PriceList.Value.pricedPlans()
	if now == 0 || now < before/2 {
		return PriceList{}, fmt.Errorf("UpCloud lists only %d plans with a price in %s; it listed %d before", now, zone, before)
	}
	return list, nil
}

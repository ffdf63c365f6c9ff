// Package plans lists plans with the allocatable resources and the total price of a node of each.
package plans

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/manifest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/validate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// Query filters and sorts the list. Zero values do not filter.
type Query struct {
	Families           []string
	MinCPU, MaxPerHour float64
	MinMemory          int64
	GPU, Discontinued  bool
	// Sort is one of SortKeys.
	Sort  string
	Pools *manifest.Set
}

// Table is the result of the plans command. Money is in whole units of the currency.
type Table struct {
	Zone     string `json:"zone"`
	Currency string `json:"currency"`
	Plans    []Row  `json:"plans"`
}

// Row is one plan. CPU and MemoryGiB are allocatable.
type Row struct {
	Name         string      `json:"name"`
	Family       plan.Family `json:"family"`
	CPU          float64     `json:"cpu"`
	MemoryGiB    float64     `json:"memoryGiB"`
	DiskGB       int         `json:"diskGB"`
	DiskTier     plan.Tier   `json:"diskTier"`
	GPUs         int         `json:"gpus,omitempty"`
	GPUModel     string      `json:"gpuModel,omitempty"`
	PerHour      float64     `json:"perHour"`
	PerMonth     float64     `json:"perMonth"`
	Availability string      `json:"stock"`
}

var sortKeys = map[string]func(Row) float64{
	"price":            func(r Row) float64 { return r.PerHour },
	"cpu":              func(r Row) float64 { return r.CPU },
	"memory":           func(r Row) float64 { return r.MemoryGiB },
	"price-per-cpu":    func(r Row) float64 { return r.PerHour / r.CPU },
	"price-per-memory": func(r Row) float64 { return r.PerHour / r.MemoryGiB },
	"name":             func(Row) float64 { return 0 },
}

// SortKeys returns the valid values of Query.Sort.
func SortKeys() []string { return slices.Sorted(maps.Keys(sortKeys)) }

// List returns the plans that match. It fails only on an invalid query.
func List(ctx context.Context, source *prices.Source, q Query) (Table, error) {
	key := sortKeys[q.Sort]
	if key == nil {
		return Table{}, fmt.Errorf("--sort %q is unknown; use one of %s", q.Sort, strings.Join(SortKeys(), ", "))
	}
	offers, err := q.offers(ctx, source)
	table := Table{Zone: source.Snapshot().Cluster.Value.Zone, Currency: source.Currency(), Plans: []Row{}}
	availability := source.Availability(nodeclass.Version{})
	for _, o := range offers {
		allocatable := o.Node.Allocatable()
		row := Row{
			Name: o.Plan.Name, Family: o.Plan.Family, CPU: float64(allocatable[capacity.CPU]) / 1000, MemoryGiB: float64(allocatable[capacity.Memory]) / float64(capacity.GiB),
			DiskGB: o.Disk.SizeGB, DiskTier: o.Disk.Tier, GPUs: o.Plan.GPUs, GPUModel: o.Plan.GPUModel,
			PerHour: o.Price.PerHour(), PerMonth: o.Quote.PerMonth(o.Plan),
			Availability: availabilityOf(source, availability.Obstacle(&o)),
		}
		if q.matches(row) && allocatable[capacity.Memory] >= q.MinMemory && !slices.Contains(table.Plans, row) {
			table.Plans = append(table.Plans, row)
		}
	}
	slices.SortFunc(table.Plans, func(a, b Row) int { return cmp.Or(cmp.Compare(key(a), key(b)), cmp.Compare(a.Name, b.Name)) })
	return table, err
}

func (q Query) matches(r Row) bool {
	ofFamily := len(q.Families) == 0 || slices.ContainsFunc(q.Families, func(name string) bool { return plan.ParseFamily(name) == r.Family })
	return ofFamily && r.CPU >= q.MinCPU && (q.MaxPerHour == 0 || r.PerHour <= q.MaxPerHour) && (!q.GPU || r.GPUs > 0)
}

func availabilityOf(source *prices.Source, obstacle offer.Obstacle) string {
	switch {
	case !source.Live:
		return "unknown"
	case obstacle.Reason == backoff.Of(fault.OverQuota):
		return "over quota"
	case obstacle.Reason != "":
		return "sold out"
	}
	return "on offer"
}

func (q Query) offers(ctx context.Context, source *prices.Source) (offers []offer.Offer, err error) {
	if q.Pools == nil {
		known := source.Snapshot()
		inputs := offer.Inputs{
			Class: nodeclass.Spec{Filter: plan.Filter{IncludeDiscontinued: q.Discontinued}}, Requirements: plan.Requirements{GPU: true},
			Cluster: known.Cluster.Value, Template: prices.Template, Prices: known.PriceList.Value.Prices,
		}
		for _, p := range known.PriceList.Value.Plans {
			offers = append(offers, inputs.Offer(p))
		}
		return offer.LaunchOrder(offers, ""), nil
	}
	objects, err := validate.LoadUsable(ctx, q.Pools)
	if err != nil || len(objects.Pools) == 0 {
		return nil, cmp.Or(err, errors.New("--pool contains no NodePool; check the path"))
	}
	simulator, err := objects.Simulate(ctx, source)
	if err != nil {
		return nil, err
	}
	for _, pool := range objects.Pools {
		listings, listErr := simulator.Listings(ctx, pool.InZoneOf(source))
		for _, listing := range listings {
			offers = append(offers, listing.Offer)
		}
		err = errors.Join(err, listErr)
	}
	return offers, err
}

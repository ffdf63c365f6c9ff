package prices

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/samplecatalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

const (
	// maxFileBytes is several times the size of the price list for all zones.
	maxFileBytes = 16 << 20
	// assumedPlan is the control plane plan that an estimate assumes.
	assumedPlan = "prod-md"
)

// ReadFile loads plans and prices from a JSON file.
func (s *Static) ReadFile(path, zone string) error {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return fmt.Errorf("--catalog: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	if len(text) > maxFileBytes {
		err = fmt.Errorf("it is over %d MiB", maxFileBytes>>20)
	} else if err == nil {
		s.plans, s.prices, zone, err = upcloud.ParseCatalog(text, zone)
	}
	if err != nil {
		return fmt.Errorf(`--catalog %s: %w; it must be one JSON object with the "plans" of GET /plan and the "prices" of GET /price`, path, err)
	}
	s.Cluster = cluster.Cluster{Zone: zone, MaxNodes: cluster.MaxNodes(assumedPlan)}
	return nil
}

// ReadSample loads the built-in plans and prices, and returns a sentence that says so.
func (s *Static) ReadSample(zone string) (origin string, err error) {
	rate := func(cents string) pricing.Rate {
		parsed, failure := pricing.ParseCents(cents, 1)
		err = errors.Join(err, failure)
		return parsed
	}
	s.Cluster = cluster.Cluster{Zone: cmp.Or(zone, samplecatalog.Zone), MaxNodes: cluster.MaxNodes(assumedPlan)}
	s.prices = pricing.List{
		Currency: samplecatalog.Currency, Plans: map[string]pricing.Rate{}, PublicIPv4: rate(samplecatalog.IPv4Cents),
		StoragePerGB: map[plan.Tier]pricing.Rate{
			plan.MaxIOPS: rate(samplecatalog.MaxIOPSCentsPerGB), plan.Standard: rate(samplecatalog.StandardCentsPerGB), plan.HDD: rate(samplecatalog.HDDCentsPerGB),
		},
	}
	for _, p := range samplecatalog.Plans() {
		s.prices.Plans[p.Name] = rate(p.Cents)
		s.plans = append(s.plans, plan.Plan{
			Name: p.Name, Family: plan.ParseFamily(p.Family), Cores: p.Cores, MemoryMiB: p.MemoryGiB << 10, BundledGB: p.DiskGB, BundledTier: plan.Tier(p.DiskTier),
			GPUs: p.GPUs, GPUModel: plan.LabelValue(p.GPUModel), Discontinued: p.Discontinued,
		})
	}
	return fmt.Sprintf("Plans and prices are a built-in sample of %d plans, as in %s on %s. Set UPCLOUD_TOKEN for live ones.", len(s.plans), samplecatalog.Zone, samplecatalog.Date), err
}

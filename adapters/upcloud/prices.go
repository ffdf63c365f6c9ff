package upcloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

// ListPlans implements ports.Prices. It leaves out each plan that it cannot read.
func (c *Client) ListPlans(ctx context.Context) ([]plan.Plan, error) {
	return read(ctx, c, withoutArguments("list plans", c.api.ListPlans), func(answer any) ([]plan.Plan, error) {
		entries, err := entriesOf(answer, "plans", "plan")
		if err != nil {
			return nil, err
		}
		plans, omitted := readable(c, "plan", entries, toPlan)
		if len(plans) == 0 && len(omitted) > 0 {
			return nil, fmt.Errorf("no plan can be read, such as %s", omitted[0])
		}
		return plans, nil
	})
}

func toPlan(wire upcloudapi.Plan) (plan.Plan, error) {
	switch {
	case wire.Name == "":
		return plan.Plan{}, malformedError{"name"}
	case wire.CoreNumber < 1:
		return plan.Plan{}, malformedError{"core_number"}
	case wire.MemoryAmount < 1:
		return plan.Plan{}, malformedError{"memory_amount"}
	}
	return plan.Plan{
		Name:         wire.Name,
		Family:       plan.ParseFamily(wire.Family),
		Cores:        wire.CoreNumber,
		MemoryMiB:    wire.MemoryAmount,
		BundledGB:    wire.StorageSize,
		BundledTier:  plan.Tier(wire.StorageTier),
		GPUs:         wire.GpuAmount,
		GPUModel:     plan.LabelValue(wire.GpuModel),
		Discontinued: wire.CurrentOffering == "no",
	}, nil
}

// GetPrices implements ports.Prices. It leaves out each price that it cannot read, so nothing that needs it is offered.
func (c *Client) GetPrices(ctx context.Context, zone string) (pricing.List, error) {
	return read(ctx, c, operation{name: "get prices", send: func(ctx context.Context) (*http.Response, error) {
		return c.api.ListPrices(ctx, &upcloudapi.ListPricesParams{Zone: zone})
	}}, func(answer any) (pricing.List, error) {
		prices, err := pricesOf(answer, zone)
		c.omissions.Store("prices", prices.omitted)
		return prices.list, err
	})
}

// ParseCatalog reads a JSON object that combines the responses of GET /plan and GET /price. If zone is empty,
// it uses the first zone. It returns the name of the zone that it used. Unlike the calls, it fails on a plan or a price that it cannot read.
func ParseCatalog(text []byte, zone string) (plans []plan.Plan, prices pricing.List, name string, err error) {
	if err := json.Unmarshal(text, &struct{}{}); err != nil {
		return nil, pricing.List{}, "", err
	}
	file, _ := parse(text) // It is valid JSON.
	entries, err := entriesOf(file, "plans", "plan")
	if err != nil {
		return nil, pricing.List{}, "", malformedError{"plans.plan"}
	}
	for i, entry := range entries {
		p, err := decodeWith(entry, toPlan)
		if err != nil {
			return nil, pricing.List{}, "", fmt.Errorf("%s at plans.plan[%d]: %w", nameOf("plan", entry), i, err)
		}
		plans = append(plans, p)
	}
	found, err := pricesOf(file, zone)
	if err == nil && found.list.IPv4Unpriced {
		err = malformedError{"ipv4_address of zone " + found.zone}
	}
	if err == nil && len(found.omitted) > 0 {
		err = fmt.Errorf("prices.zone %q cannot be read whole: %s", found.zone, slices.Min(found.omitted))
	}
	return plans, found.list, found.zone, err
}

type zonePrices struct {
	zone    string
	list    pricing.List
	omitted []string
}

// pricesOf uses the first zone if zone is empty.
func pricesOf(answer any, zone string) (zonePrices, error) {
	zones, _ := entriesOf(answer, "prices", "zone")
	for _, entry := range zones {
		name, _ := field(entry, "name").(string)
		if name == "" || name != cmp.Or(zone, name) {
			continue
		}
		// Recorded responses have the prices next to the name. UpCloud's own description has them in "items".
		items, wrapped := field(entry, "items").(map[string]any)
		if !wrapped {
			items, _ = entry.(map[string]any)
		}
		list, omitted := toPriceList(items)
		list.Currency, _ = field(field(answer, "prices"), "currency").(string)
		return zonePrices{zone: name, list: list, omitted: omitted}, nil
	}
	return zonePrices{}, fmt.Errorf("the response has no prices for zone %s", zone)
}

// toPriceList ignores the prices of other products.
func toPriceList(items map[string]any) (_ pricing.List, omitted []string) {
	rateOf := func(key string) (pricing.Rate, bool) {
		rate, err := decodeWith(items[key], toRate)
		if err != nil {
			omitted = append(omitted, leftOut(fmt.Sprintf("the price %.80q", key), err))
		}
		return rate, err == nil
	}
	ipv4, priced := rateOf("ipv4_address")
	list := pricing.List{PublicIPv4: ipv4, IPv4Unpriced: !priced, Plans: map[string]pricing.Rate{}, StoragePerGB: map[plan.Tier]pricing.Rate{}}
	for key := range items {
		name, isPlan := strings.CutPrefix(key, "server_plan_")
		tier, isStorage := strings.CutPrefix(key, "storage_")
		if !isPlan && !isStorage {
			continue
		}
		switch rate, priced := rateOf(key); {
		case priced && isPlan:
			list.Plans[name] = rate
		case priced:
			list.StoragePerGB[plan.Tier(tier)] = rate
		}
	}
	return list, omitted
}

func toRate(price upcloudapi.Price) (pricing.Rate, error) {
	rate, err := pricing.ParseCents(price.Price.String(), price.Amount)
	if err != nil {
		return 0, malformedError{"price"}
	}
	return rate, nil
}

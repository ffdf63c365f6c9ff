package upcloudtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/samplecatalog"
)

// maxCatalogBytes is several times the size of the prices of all zones.
const maxCatalogBytes = 16 << 20

// Catalog is the plans and prices of one zone.
type Catalog struct {
	Zone     string
	Currency string
	Plans    []Plan
	// Prices is keyed as the API keys it: "server_plan_<name>", "storage_<tier>", "ipv4_address".
	Prices map[string]Price
}

// Plan is a plan as the API lists it.
type Plan struct {
	Name      string  `json:"name"`
	Family    string  `json:"family"`
	Current   string  `json:"current_offering"`
	Cores     int     `json:"core_number"`
	MemoryMiB int     `json:"memory_amount"`
	DiskGB    int     `json:"storage_size"`
	DiskTier  *string `json:"storage_tier"`
	GPUs      int     `json:"gpu_amount,omitempty"`
	GPUModel  string  `json:"gpu_model,omitempty"`
}

// Price is the price of Amount units of a resource, in cents per hour.
type Price struct {
	Amount int         `json:"amount"`
	Cents  json.Number `json:"price"`
}

// SampleCatalog returns the built-in sample.
func SampleCatalog() *Catalog {
	catalog := &Catalog{Zone: samplecatalog.Zone, Currency: samplecatalog.Currency, Prices: map[string]Price{
		"storage_maxiops":  {1, samplecatalog.MaxIOPSCentsPerGB},
		"storage_standard": {1, samplecatalog.StandardCentsPerGB},
		"storage_hdd":      {1, samplecatalog.HDDCentsPerGB},
		"ipv4_address":     {1, samplecatalog.IPv4Cents},
	}}
	for _, sample := range samplecatalog.Plans() {
		plan := Plan{
			Name: sample.Name, Family: sample.Family, Current: yesNo(!sample.Discontinued), Cores: sample.Cores,
			MemoryMiB: sample.MemoryGiB * 1024, DiskGB: sample.DiskGB, GPUs: sample.GPUs, GPUModel: sample.GPUModel,
		}
		if sample.DiskGB > 0 {
			plan.DiskTier = &sample.DiskTier
		}
		catalog.Plans = append(catalog.Plans, plan)
		catalog.Prices["server_plan_"+sample.Name] = Price{1, json.Number(sample.Cents)}
	}
	return catalog
}

// LoadCatalog reads a JSON file that combines the responses of GET /plan and GET /price. It uses the first zone.
func LoadCatalog(path string) (*Catalog, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxCatalogBytes+1))
	if err != nil {
		return nil, fmt.Errorf("reading the catalog: %w", err)
	}
	catalog, err := parseCatalog(text)
	if err != nil {
		return nil, fmt.Errorf(`catalog %s: %w; it must be one JSON object with the "plans" of GET /plan and the "prices" of GET /price`, path, err)
	}
	return catalog, nil
}

func parseCatalog(text []byte) (*Catalog, error) {
	if len(text) > maxCatalogBytes {
		return nil, fmt.Errorf("it is over %d MiB", maxCatalogBytes>>20)
	}
	var file struct {
		Plans  struct{ Plan []Plan }
		Prices struct {
			Currency string
			Zone     []map[string]json.RawMessage
		}
	}
	if err := json.Unmarshal(text, &file); err != nil {
		return nil, err
	}
	if len(file.Plans.Plan) == 0 || len(file.Prices.Zone) == 0 {
		return nil, errors.New("it has no plans or no prices")
	}
	catalog := &Catalog{Currency: file.Prices.Currency, Plans: file.Plans.Plan, Prices: map[string]Price{}}
	zone := file.Prices.Zone[0]
	if json.Unmarshal(zone["name"], &catalog.Zone) != nil {
		return nil, errors.New("its first zone has no name")
	}
	delete(zone, "name")
	for key, entry := range zone {
		var price Price
		if json.Unmarshal(entry, &price) != nil || price.Amount < 1 || price.Cents == "" {
			return nil, fmt.Errorf("%s is not an amount and a price", key)
		}
		catalog.Prices[key] = price
	}
	return catalog, nil
}

func (c *Catalog) clone() Catalog {
	return Catalog{Zone: c.Zone, Currency: c.Currency, Plans: slices.Clone(c.Plans), Prices: maps.Clone(c.Prices)}
}

func (c *Catalog) plan(name string) (Plan, bool) {
	for _, plan := range c.Plans {
		if plan.Name == name {
			return plan, true
		}
	}
	return Plan{}, false
}

// Cents is the hourly price of one unit of a key of Prices, or 0 if it has none.
func (c *Catalog) Cents(key string) float64 {
	price, ok := c.Prices[key]
	if !ok {
		return 0
	}
	cents, _ := price.Cents.Float64()
	return cents / float64(price.Amount)
}

func (c *Cloud) listPlans(request) answer {
	plans := slices.Clone(c.catalog.Plans)
	// UpCloud returns the plans in a different order on each call.
	rand.Shuffle(len(plans), func(i, j int) { plans[i], plans[j] = plans[j], plans[i] }) //nolint:gosec // Shuffling does not need secure random numbers.
	return answer{http.StatusOK, object{"plans": object{"plan": plans}}}
}

func (c *Cloud) listPrices(r request) answer {
	zones := []object{}
	if r.query.Get("zone") == c.catalog.Zone {
		zone := object{"name": c.catalog.Zone}
		for key, price := range c.catalog.Prices {
			zone[key] = price
		}
		zones = append(zones, zone)
	}
	return answer{http.StatusOK, object{"prices": object{"currency": c.catalog.Currency, "zone": zones}}}
}

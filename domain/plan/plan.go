// Package plan describes UpCloud's server plans and selects among them.
package plan

import (
	"cmp"
	"regexp"
	"strings"
)

// Plan is an UpCloud instance type.
type Plan struct {
	Name      string
	Family    Family
	Cores     int
	MemoryMiB int
	// BundledGB is the size of the disk that the plan's price includes, or 0.
	BundledGB   int
	BundledTier Tier
	GPUs        int
	// GPUModel is a valid label value, such as "NVIDIA-L4".
	GPUModel     string
	Discontinued bool
}

// IsSpot reports whether UpCloud may reclaim the server. Only the name says so.
func (p Plan) IsSpot() bool { return strings.Contains(p.Name, "-SPOT-") }

// HasGPU reports whether the plan comes with at least one GPU.
func (p Plan) HasGPU() bool { return p.GPUs > 0 }

// IsBundle reports whether the price includes a disk and a public IPv4 address.
func (p Plan) IsBundle() bool { return p.BundledGB > 0 }

// Family groups plans. The set is open: UpCloud may add to it at any time.
type Family string

// The families that UpCloud sells today.
const (
	CloudNative Family = "CLOUDNATIVE"
	Starter     Family = "STARTER"
	Premium     Family = "PREMIUM"
	GPU         Family = "GPU"
	// Unknown is the family of a plan for which UpCloud names none.
	Unknown Family = "UNKNOWN"
)

var notAlphanumeric = regexp.MustCompile(`[^A-Za-z0-9]+`)

// ParseFamily converts the API's family to the form in plan names: "cloud_native" is CLOUDNATIVE.
func ParseFamily(name string) Family {
	family := LabelValue(strings.ToUpper(notAlphanumeric.ReplaceAllString(name, "")))
	return cmp.Or(Family(family), Unknown)
}

const maxLabelValue = 63

var notInLabelValue = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// LabelValue makes text a valid Kubernetes label value: "NVIDIA L4" is "NVIDIA-L4".
func LabelValue(text string) string {
	value := notInLabelValue.ReplaceAllString(text, "-")
	return strings.Trim(value[:min(len(value), maxLabelValue)], "._-")
}

// Tier is a type of block storage.
type Tier string

// The storage tiers, fastest first.
const (
	MaxIOPS  Tier = "maxiops"
	Standard Tier = "standard"
	HDD      Tier = "hdd"
)

var tierSpeed = map[Tier]int{HDD: 1, Standard: 2, MaxIOPS: 3}

// AtLeast reports whether t is as fast as other. Any tier satisfies the empty one.
func (t Tier) AtLeast(other Tier) bool { return tierSpeed[t] >= tierSpeed[other] }

// Disk is the root disk that a server gets.
type Disk struct {
	SizeGB    int
	Tier      Tier
	Encrypted bool
}

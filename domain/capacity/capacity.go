// Package capacity is the one model of what fits on a node. Karpenter plans
// with its figures, and the kubelet is configured with the same reserves.
package capacity

import (
	"maps"
	"strconv"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// Sizes, in bytes.
const (
	MiB int64 = 1 << 20
	GiB int64 = 1 << 30
)

// DefaultMaxPods is the kubelet's own default.
const DefaultMaxPods = 110

// Resource is a Kubernetes resource name.
type Resource string

// The resources of a node.
const (
	CPU     Resource = "cpu"
	Memory  Resource = "memory"
	Storage Resource = "ephemeral-storage"
	Pods    Resource = "pods"
	GPU     Resource = "nvidia.com/gpu"
)

// Format formats an amount of the resource as a Kubernetes quantity.
func (r Resource) Format(amount int64) string {
	switch {
	case r == CPU:
		return strconv.FormatInt(amount, 10) + "m"
	case (r == Memory || r == Storage) && amount%MiB == 0:
		return strconv.FormatInt(amount/MiB, 10) + "Mi"
	}
	return strconv.FormatInt(amount, 10)
}

// Amounts holds CPU in millicores, memory and storage in bytes, and the rest as counts.
type Amounts map[Resource]int64

// Settings are the kubelet settings that decide what is left for pods.
type Settings struct {
	MaxPods        int
	KubeReserved   Amounts
	SystemReserved Amounts
	EvictionHard   map[Signal]Threshold
}

// Node is what a server will report once its kubelet runs.
type Node struct {
	Capacity Amounts
	// Settings has every default filled in.
	Settings Settings
}

// Predict models a node. overrides may leave out anything, and observed may be empty.
func Predict(p plan.Plan, disk plan.Disk, overrides Settings, observed Observed) Node {
	settings := Defaults(p, overrides.MaxPods)
	maps.Copy(settings.KubeReserved, overrides.KubeReserved)
	maps.Copy(settings.SystemReserved, overrides.SystemReserved)
	maps.Copy(settings.EvictionHard, overrides.EvictionHard)

	total := Amounts{
		CPU:     int64(p.Cores) * 1000,
		Memory:  observed.expect(Size{Memory, int64(p.MemoryMiB) * MiB}),
		Storage: observed.expect(Size{Storage, int64(disk.SizeGB) * GiB}),
		Pods:    int64(settings.MaxPods),
	}
	if p.HasGPU() {
		total[GPU] = int64(p.GPUs)
	}
	return Node{Capacity: total, Settings: settings}
}

// EvictionMargin is what the hard eviction thresholds keep from pods.
func (n Node) EvictionMargin() Amounts {
	return Amounts{
		Memory:  n.Settings.EvictionHard[MemoryAvailable].Of(n.Capacity[Memory]),
		Storage: n.Settings.EvictionHard[NodeFSAvailable].Of(n.Capacity[Storage]),
	}
}

// Allocatable is what pods may request, calculated as the kubelet does.
func (n Node) Allocatable() Amounts {
	margin := n.EvictionMargin()
	left := make(Amounts, len(n.Capacity))
	for resource, total := range n.Capacity {
		left[resource] = max(0, total-n.Settings.KubeReserved[resource]-n.Settings.SystemReserved[resource]-margin[resource])
	}
	return left
}

// HasAllocatable reports whether every resource has some allocatable amount left after the reserves.
func (n Node) HasAllocatable() bool {
	for _, amount := range n.Allocatable() {
		if amount == 0 {
			return false
		}
	}
	return true
}

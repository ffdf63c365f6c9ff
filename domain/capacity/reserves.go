package capacity

import (
	"cmp"
	"strconv"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// Defaults returns the settings of a node whose NodeClass sets at most maxPods.
func Defaults(p plan.Plan, maxPods int) Settings {
	maxPods = cmp.Or(maxPods, DefaultMaxPods)
	return Settings{
		MaxPods:      maxPods,
		KubeReserved: Amounts{CPU: reservedCPU(p.Cores), Memory: reservedMemory(p.MemoryMiB, maxPods)},
		// The kubelet counts the whole file system as free, though the operating
		// system and the first images are already on it.
		SystemReserved: Amounts{Storage: 5 * GiB},
		// Setting one signal clears the kubelet's defaults for the others, so all are
		// given. Images share the root disk, and so share its threshold.
		EvictionHard: map[Signal]Threshold{
			MemoryAvailable:   {Quantity: 100 * MiB},
			NodeFSAvailable:   {Percent: 10},
			NodeFSInodesFree:  {Percent: 5},
			ImageFSAvailable:  {Percent: 10},
			ImageFSInodesFree: {Percent: 5},
		},
	}
}

// reservedCPU is 6% of the first core, 1% of the second, 0.5% of the next two
// and 0.25% of the rest: the scale that the large managed services use.
func reservedCPU(cores int) int64 {
	between := func(from, to int) int64 { return int64(max(0, min(cores, to)-from)) }
	return 60*between(0, 1) + 10*between(1, 2) + 5*between(2, 4) + 5*between(4, cores)/2
}

// reservedMemory is 255 MiB plus 11 MiB a pod. A small node never holds that
// many pods, so the second part stops at 6% of its memory.
func reservedMemory(memoryMiB, maxPods int) int64 {
	return int64(255+min(11*maxPods, memoryMiB*6/100)) * MiB
}

// Signal is one of the kubelet's eviction signals.
type Signal string

// The signals that have a default threshold.
const (
	MemoryAvailable   Signal = "memory.available"
	NodeFSAvailable   Signal = "nodefs.available"
	NodeFSInodesFree  Signal = "nodefs.inodesFree"
	ImageFSAvailable  Signal = "imagefs.available"
	ImageFSInodesFree Signal = "imagefs.inodesFree"
)

// Threshold is either a quantity or a percentage of capacity.
type Threshold struct {
	Quantity int64
	// Percent has the kubelet's precision, so that both round in the same way.
	Percent float32
}

// Of is the threshold on a node with this capacity.
func (t Threshold) Of(capacity int64) int64 {
	return t.Quantity + int64(float64(capacity)*float64(t.Percent/100))
}

// String is the threshold in the format of the kubelet's configuration.
func (t Threshold) String() string {
	if t.Quantity > 0 {
		return strconv.FormatInt(t.Quantity, 10)
	}
	return strconv.FormatFloat(float64(t.Percent), 'f', -1, 32) + "%"
}

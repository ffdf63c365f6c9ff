package kubelet

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Machine is the hardware that a kubelet finds.
type Machine struct {
	Hostname    string
	Version     string
	Cores       int
	MemoryBytes int64
	DiskBytes   int64
}

func (s *Settings) resources(m Machine) (capacity, allocatable corev1.ResourceList, err error) {
	capacity = corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(m.Cores), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(m.MemoryBytes, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(m.DiskBytes, resource.BinarySI),
		corev1.ResourcePods:             *resource.NewQuantity(int64(cmp.Or(s.Config.MaxPods, 110)), resource.DecimalSI),
	}
	eviction := s.Config.EvictionHard
	if eviction == nil {
		eviction = map[string]string{"memory.available": "100Mi", "nodefs.available": "10%"}
	}
	thresholds := map[corev1.ResourceName]string{
		corev1.ResourceMemory: eviction["memory.available"], corev1.ResourceEphemeralStorage: eviction["nodefs.available"],
	}
	allocatable = corev1.ResourceList{}
	for name, total := range capacity {
		left := total.DeepCopy()
		for _, text := range []string{s.Config.KubeReserved[string(name)], s.Config.SystemReserved[string(name)], thresholds[name]} {
			kept, err := amount(cmp.Or(text, "0"), total)
			if err != nil {
				return nil, nil, fmt.Errorf("a reserve or threshold of %s: %w", name, err)
			}
			left.Sub(kept)
		}
		if left.Sign() < 0 {
			return nil, nil, fmt.Errorf("more %s is reserved than the machine has", name)
		}
		allocatable[name] = left
	}
	return capacity, allocatable, nil
}

func amount(text string, total resource.Quantity) (resource.Quantity, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	if !isPercent {
		return resource.ParseQuantity(text)
	}
	percent, err := strconv.ParseFloat(number, 32)
	return *resource.NewQuantity(int64(float64(total.Value())*float64(float32(percent)/100)), resource.BinarySI), err
}

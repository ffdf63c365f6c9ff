package nodeclass

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

func (p *parser) kubelet(typed v1alpha2.Kubelet, args []v1alpha2.KubeletArg) domain.Kubelet {
	k := domain.Kubelet{
		Capacity:     capacity.Settings{KubeReserved: capacity.Amounts{}, SystemReserved: capacity.Amounts{}, EvictionHard: map[capacity.Signal]capacity.Threshold{}},
		EvictionSoft: map[capacity.Signal]domain.SoftEviction{},
	}
	k.Capacity.MaxPods = int(lo.FromPtr(typed.MaxPods))
	p.reserved("kubelet.kubeReserved", k.Capacity.KubeReserved, lo.FromPtr(typed.KubeReserved))
	p.reserved("kubelet.systemReserved", k.Capacity.SystemReserved, lo.FromPtr(typed.SystemReserved))
	for signal, threshold := range typed.EvictionHard {
		p.check("kubelet.evictionHard", setThreshold(k.Capacity.EvictionHard, signal, string(threshold)))
	}
	for signal, text := range typed.EvictionSoft {
		threshold, err := parseThreshold(string(text))
		grace, graceErr := time.ParseDuration(string(typed.EvictionSoftGracePeriod[signal]))
		if graceErr != nil {
			p.fail("kubelet.evictionSoftGracePeriod", signal+" is in evictionSoft but has no grace period", "add a duration for "+signal)
		} else if p.check("kubelet.evictionSoft", err) {
			k.EvictionSoft[capacity.Signal(signal)] = domain.SoftEviction{Threshold: threshold, Grace: grace}
		}
	}
	k.EvictionMaxPodGraceSeconds = int(typed.EvictionMaxPodGracePeriod)
	k.ImageGCHighPercent = optionalInt(typed.ImageGCHighThresholdPercent)
	k.ImageGCLowPercent = optionalInt(typed.ImageGCLowThresholdPercent)
	p.check("kubelet.clusterDNS", setClusterDNS(&k, typed.ClusterDNS))
	p.kubeletArgs(&k, args)
	return k
}

func optionalInt(number *int32) *int {
	if number == nil {
		return nil
	}
	return new(int(*number))
}

func (p *parser) reserved(field string, into capacity.Amounts, reserved v1alpha2.Reserved) {
	for name, quantity := range map[capacity.Resource]*resource.Quantity{
		capacity.CPU: reserved.CPU, capacity.Memory: reserved.Memory, capacity.Storage: reserved.EphemeralStorage, pids: reserved.PID,
	} {
		if quantity != nil {
			p.check(field, setAmount(into, string(name), quantity.String()))
		}
	}
}

const pids capacity.Resource = "pid"

func setAmount(into capacity.Amounts, name, text string) error {
	key := capacity.Resource(name)
	if !slices.Contains([]capacity.Resource{capacity.CPU, capacity.Memory, capacity.Storage, pids}, key) {
		return advice.Problem{Cause: fmt.Sprintf("%q cannot be reserved", name), Fix: "use cpu, memory, ephemeral-storage or pid"}
	}
	quantity, err := parseQuantity(text)
	into[key] = quantity.Value()
	if key == capacity.CPU {
		into[key] = quantity.MilliValue()
	}
	return err
}

// quantityPattern leaves out exponents, which can take the parser minutes to expand.
var quantityPattern = regexp.MustCompile(`^[0-9]{1,18}(\.[0-9]{1,9})?([mkMGT]|[KMGT]i)?$`)

func parseQuantity(text string) (resource.Quantity, error) {
	if quantityPattern.MatchString(text) {
		if quantity, err := resource.ParseQuantity(text); err == nil && quantity.CmpInt64(1<<50) <= 0 {
			return quantity, nil
		}
	}
	return resource.Quantity{}, advice.Problem{Cause: fmt.Sprintf("%q is not an amount that is valid for a node", text), Fix: "write one such as 100m or 500Mi"}
}

func setThreshold(into map[capacity.Signal]capacity.Threshold, signal, text string) error {
	known := []capacity.Signal{
		capacity.MemoryAvailable, capacity.NodeFSAvailable, capacity.NodeFSInodesFree, capacity.ImageFSAvailable, capacity.ImageFSInodesFree, "pid.available",
	}
	if !slices.Contains(known, capacity.Signal(signal)) {
		return advice.Problem{Cause: fmt.Sprintf("%q is not an eviction signal", signal), Fix: fmt.Sprintf("use one of %v", known)}
	}
	threshold, err := parseThreshold(text)
	into[capacity.Signal(signal)] = threshold
	return err
}

func parseThreshold(text string) (capacity.Threshold, error) {
	number, isPercent := strings.CutSuffix(text, "%")
	if !isPercent {
		quantity, err := parseQuantity(text)
		return capacity.Threshold{Quantity: quantity.Value()}, err
	}
	if percent, err := strconv.ParseFloat(number, 32); err == nil && percent >= 0 && percent < 100 {
		return capacity.Threshold{Percent: float32(percent)}, nil
	}
	return capacity.Threshold{}, fmt.Errorf("%q is not a percentage below 100", text)
}

func setClusterDNS(k *domain.Kubelet, addresses []string) error {
	for _, text := range addresses {
		address, err := netip.ParseAddr(strings.TrimSpace(text))
		if err != nil {
			return errors.New("each must be an IP address")
		}
		k.ClusterDNS = append(k.ClusterDNS, address)
	}
	return nil
}

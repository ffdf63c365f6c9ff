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

var flagName = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)

// kubeletArgs moves the flags that change what fits on a node into the typed
// settings, so that Karpenter plans with them too. The rest stay flags.
func (p *parser) kubeletArgs(k *domain.Kubelet, args []v1alpha2.KubeletArg) {
	seen := map[string]bool{}
	for i, arg := range args {
		field := fmt.Sprintf("kubeletArgs[%d]", i)
		name := strings.TrimPrefix(arg.Key, "--")
		switch forbidden := domain.CheckKubeletFlag(name); {
		case !flagName.MatchString(name):
			p.fail(field, "key must be a flag's name alone, such as pod-max-pids", "")
		case forbidden != nil:
			p.check(field, forbidden)
		case seen[name]:
			p.fail(field, "--"+name+" is given twice", "remove one, or join the values with a comma")
		case strings.ContainsRune(arg.Value, 0):
			p.fail(field, "value holds a NUL character", "remove it")
		default:
			p.check(field, applyFlag(k, name, arg.Value))
		}
		seen[name] = true
	}
}

func applyFlag(k *domain.Kubelet, name, value string) error {
	alsoTyped := false
	var err error
	switch settings := &k.Capacity; name {
	case "max-pods":
		alsoTyped = settings.MaxPods != 0
		settings.MaxPods, err = strconv.Atoi(value)
		if err != nil || settings.MaxPods < 1 || settings.MaxPods > 1000 {
			settings.MaxPods = 0
			err = errors.New("--max-pods must be a number from 1 to 1000")
		}
	case "kube-reserved":
		alsoTyped = len(settings.KubeReserved) > 0
		err = eachPair(value, "=", func(name, amount string) error { return setAmount(settings.KubeReserved, name, amount) })
	case "system-reserved":
		alsoTyped = len(settings.SystemReserved) > 0
		err = eachPair(value, "=", func(name, amount string) error { return setAmount(settings.SystemReserved, name, amount) })
	case "eviction-hard":
		alsoTyped = len(settings.EvictionHard) > 0
		err = eachPair(value, "<", func(signal, threshold string) error { return setThreshold(settings.EvictionHard, signal, threshold) })
	case "cluster-dns":
		alsoTyped = len(k.ClusterDNS) > 0
		err = setClusterDNS(k, strings.Split(value, ","))
	default:
		k.Flags = append(k.Flags, domain.Flag{Name: name, Value: value})
	}
	if alsoTyped {
		return advice.Problem{Cause: "--" + name + " is also set in spec.kubelet", Fix: "remove one"}
	}
	return err
}

func eachPair(list, separator string, use func(key, value string) error) error {
	for pair := range strings.SplitSeq(list, ",") {
		key, value, _ := strings.Cut(pair, separator)
		if err := use(strings.TrimSpace(key), strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	return nil
}

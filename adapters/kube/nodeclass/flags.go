package nodeclass

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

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

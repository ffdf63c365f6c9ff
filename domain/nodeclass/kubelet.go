package nodeclass

import (
	"fmt"
	"maps"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// CheckKubeletFlag returns an advice.Problem if a NodeClass may not set the flag. The name has no dashes in front.
func CheckKubeletFlag(name string) error {
	forbid := func(why, fix string) error {
		return advice.Problem{Cause: fmt.Sprintf("--%s cannot be set here: %s", name, why), Fix: fix}
	}
	switch name {
	case "provider-id", "hostname-override", "node-ip", "address", "cloud-provider", "register-node",
		"kubeconfig", "bootstrap-kubeconfig", "config", "config-dir", "rotate-certificates":
		return forbid("the node could not join without the provider's own value", "remove it")
	case "anonymous-auth", "authentication-token-webhook", "authorization-mode", "client-ca-file", "read-only-port":
		return forbid("it protects a kubelet that may be reachable from the internet", "remove it")
	case "node-labels":
		return forbid("the provider sets it", "use spec.labels")
	case "register-with-taints":
		return forbid("the provider sets it", "use spec.taints")
	case "reserved-cpus", "pods-per-core", "experimental-allocatable-ignore-eviction":
		return forbid("Karpenter could not predict what fits on the node", "use spec.kubelet")
	}
	return nil
}

const (
	// podAddresses is what Cilium gives a node by default: a /24, less the addresses that it uses itself.
	podAddresses = 252
	// daemonSetPods is how many pods UKS's own DaemonSets may run on a node.
	daemonSetPods = 3
)

// Conflicts finds the settings that another one, or the cluster, keeps from having their effect.
func (k Kubelet) Conflicts() (problems []advice.Problem) {
	add := func(field, cause, fix string) {
		problems = append(problems, advice.Problem{Field: "spec.kubelet." + field, Cause: cause, Fix: fix})
	}
	switch maxPods := k.Capacity.MaxPods; {
	case maxPods > podAddresses:
		add("maxPods", fmt.Sprintf("a node has about %d pod addresses by default, so pods beyond that would be scheduled and never start", podAddresses), "lower it to 250 or less")
	case maxPods > 0 && maxPods <= daemonSetPods:
		add("maxPods", "DaemonSet pods count too, and may leave room for no other pod", "raise it")
	}
	hard := capacity.Defaults(plan.Plan{}, 0).EvictionHard
	maps.Copy(hard, k.Capacity.EvictionHard)
	for _, signal := range slices.Sorted(maps.Keys(k.EvictionSoft)) {
		if isAtMost(k.EvictionSoft[signal].Threshold, hard[signal]) {
			add("evictionSoft."+string(signal), fmt.Sprintf("it is not above the hard threshold, %s, so pods are evicted without its grace period", hard[signal]), "raise it")
		}
	}
	if k.EvictionMaxPodGraceSeconds > 0 && len(k.EvictionSoft) == 0 {
		add("evictionMaxPodGracePeriod", "it applies only to soft evictions, and there are none", "set evictionSoft, or remove it")
	}
	// Images share the root disk.
	evictsAt := 100 - max(hard[capacity.NodeFSAvailable].Percent, hard[capacity.ImageFSAvailable].Percent)
	if high, _ := k.ImageGC(); float32(high) >= evictsAt {
		add("imageGCHighThresholdPercent", fmt.Sprintf("pods are evicted when the disk is %g%% full, and unused images are collected only at %d%%", evictsAt, high),
			"lower it, or lower the disk's thresholds in evictionHard")
	}
	return problems
}

// isAtMost holds for every size of memory or disk from 2 GiB to 4 TiB.
func isAtMost(a, b capacity.Threshold) bool {
	const smallest, largest = 2 * capacity.GiB, 4096 * capacity.GiB
	return a.Of(smallest) <= b.Of(smallest) && a.Of(largest) <= b.Of(largest)
}

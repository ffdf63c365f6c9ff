package workloads

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// prepare applies the API server's defaults and checks to the fields that affect scheduling. It also
// drops what ties a pod to one cluster: its node, and its volume claims.
func prepare(spec *corev1.PodSpec) (err error) {
	if len(spec.Containers) == 0 {
		return errors.New("the pod has no containers")
	}
	spec.NodeName = ""
	spec.Volumes = slices.DeleteFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	containerRequests := corev1.ResourceList{}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			c := &containers[i]
			err = cmp.Or(err, defaultRequests(&c.Resources, nil))
			maps.Copy(containerRequests, c.Resources.Requests)
			for j := range c.Ports {
				c.Ports[j].Protocol = cmp.Or(c.Ports[j].Protocol, corev1.ProtocolTCP)
				if spec.HostNetwork {
					c.Ports[j].HostPort = c.Ports[j].ContainerPort
				}
			}
		}
	}
	if spec.Resources != nil {
		err = cmp.Or(err, defaultRequests(spec.Resources, containerRequests))
	}
	return cmp.Or(err, checkAmounts(spec.Overhead), checkBounds(spec.Affinity))
}

// defaultRequests sets a missing request to its limit, unless the pod's containers request that resource.
func defaultRequests(own *corev1.ResourceRequirements, containerRequests corev1.ResourceList) error {
	requests := corev1.ResourceList{}
	for name, limit := range own.Limits {
		if _, requested := containerRequests[name]; !requested {
			requests[name] = limit
		}
	}
	maps.Copy(requests, own.Requests)
	own.Requests = requests
	return checkAmounts(requests)
}

// maxAmount is more than any server has of a resource. In thousandths, and times the pods of a node, it still fits in an int64.
const maxAmount = 1 << 43

func checkAmounts(requests corev1.ResourceList) error {
	for name, amount := range requests {
		if amount.Sign() < 0 {
			return fmt.Errorf("the pod requests a negative amount of %s", name)
		}
		if amount.CmpInt64(maxAmount) > 0 {
			return fmt.Errorf("the pod requests over 8Ti of %s", name)
		}
	}
	return nil
}

// checkBounds rejects, as the API server does, a comparison that would make core's scheduler panic.
func checkBounds(affinity *corev1.Affinity) error {
	if affinity == nil || affinity.NodeAffinity == nil {
		return nil
	}
	terms := slices.Clone(podspec.NodeTerms(corev1.PodSpec{Affinity: affinity}))
	for _, preferred := range affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
		terms = append(terms, preferred.Preference)
	}
	for _, term := range terms {
		for _, r := range term.MatchExpressions {
			if slices.Contains([]corev1.NodeSelectorOperator{"Gt", "Lt", "Gte", "Lte"}, r.Operator) && len(r.Values) != 1 {
				return fmt.Errorf("the node affinity's %s on %s needs exactly one value", r.Operator, r.Key)
			}
		}
	}
	return nil
}

package chaos

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// planningTime is more than the controller takes to plan for a new pod.
const planningTime = time.Minute

// overtaking is the binding of a pod while an urgent one had waited for that long.
type overtaking struct {
	by string
	at time.Time
}

// noteOvertaking is called when a pod is bound. The urgent pods are smaller than the bulk's, and may run wherever those may.
// A pod that takes the place of one that ran comes first, and a reserved replacement belongs to the pods that it replaces.
func (k *checker) noteOvertaking(bound *corev1.Pod, makesUpForALoss bool) {
	if app := bound.Labels["app"]; app != bulk && app != backlog || makesUpForALoss || k.isReservedReplacement(bound.Spec.NodeName) {
		return
	}
	for _, pod := range k.pods {
		if _, isKnown := k.overtaken[pod.Name]; !isKnown && pod.Labels["app"] == urgent && hasWaited(pod, planningTime) {
			k.overtaken[pod.Name] = overtaking{by: bound.Name, at: time.Now()}
		}
	}
}

func (k *checker) isReservedReplacement(name string) bool {
	node := k.nodes[name]
	claim := k.claimOfNode[name]
	return node != nil && claim != nil && node.Labels[v1alpha2.ReservationKey] != "" && claim.Annotations[v1alpha2.AnnotationReplaces] != ""
}

// checkPriority gives an urgent pod the time for its own node to start. After an outage, the nodes of all pods start together.
func (k *checker) checkPriority() {
	waiting := map[string]bool{}
	for _, pod := range k.pods {
		waiting[pod.Name] = hasWaited(pod, twoBoots)
	}
	for name, o := range k.overtaken {
		if time.Since(o.at) > twoBoots {
			k.check("a pod got a node while one of higher priority waited", !waiting[name], o.by, name)
			delete(k.overtaken, name)
		}
	}
}

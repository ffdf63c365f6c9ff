package chaos

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

// longWait is longer than the controller is ever down, together with a boot.
const longWait = 15 * time.Minute

func hasWaitedLong(pod *corev1.Pod) bool {
	return cluster.IsAlive(pod) && testbed.Unschedulable(*pod) && time.Since(pod.CreationTimestamp.Time) > longWait
}

func (k *checker) explainAllWaits() {
	for _, pod := range k.pods {
		k.explainedAt[pod.UID] = time.Now()
	}
}

func (k *checker) checkWaits() {
	if k.noClassIsReady() {
		k.explainAllWaits()
	}
	for _, pod := range k.pods {
		if hasWaitedLong(pod) && ownerKind(pod) != "DaemonSet" {
			k.check("a pod has waited with no event that says why", time.Since(k.explainedAt[pod.UID]) < longWait, pod.Name)
		}
	}
}

// noClassIsReady reports whether the condition of every NodeClass says why it can launch nothing, which explains any pod's wait.
func (k *checker) noClassIsReady() bool {
	for _, class := range k.classes {
		if ready := class.DeepCopy().Readiness(); ready == nil || ready.IsTrue() || ready.Message == "" {
			return false
		}
	}
	return len(k.classes) > 0
}

// checkPriority is called when a pod is bound. The urgent pods are smaller than the bulk's, and may run wherever those may.
func (k *checker) checkPriority(bound *corev1.Pod) {
	if bound.Labels["app"] != bulk {
		return
	}
	for _, pod := range k.pods {
		if pod.Labels["app"] == urgent {
			k.check("a pod got a node while one of higher priority waited", !hasWaitedLong(pod), bound.Name, pod.Name)
		}
	}
}

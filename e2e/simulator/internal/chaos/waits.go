package chaos

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

// longWait is longer than the controller is ever down, together with a boot.
const longWait = 15 * time.Minute

func hasWaited(pod *corev1.Pod, atLeast time.Duration) bool {
	return cluster.IsAlive(pod) && testbed.Unschedulable(*pod) && time.Since(pod.CreationTimestamp.Time) > atLeast
}

func (k *checker) explainAllWaits() {
	for _, pod := range k.pods {
		k.explainedAt[pod.UID] = time.Now()
	}
}

func (k *checker) checkWaits() {
	k.checkLosses()
	k.checkPriority()
	if k.noClassIsReady() {
		k.explainAllWaits()
	}
	for _, pod := range k.pods {
		if hasWaited(pod, longWait) && ownerKind(pod) != "DaemonSet" {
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

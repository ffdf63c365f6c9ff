package chaos

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

const (
	// twoBoots is twice the time from a pending pod to a usable node, at recorded timing.
	twoBoots = 2 * 150 * time.Second
	// recreationTime is what a workload of the run takes to stop a pod, and to create the next.
	recreationTime = time.Minute
	// faultAftermath is the longest back-off after a fault of UpCloud's.
	faultAftermath = 30 * time.Minute
)

// loss is a pod that has lost its node, and in whose place none has been bound yet. Pods with one owner can take each other's place.
type loss struct {
	owner types.UID
	pod   string
	at    time.Time
	// isOurs is set if the controller has chosen to move it.
	isOurs bool
}

func ownerOf(pod *corev1.Pod) types.UID {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID
	}
	return ""
}

// noteEnd is called when a pod that had not completed ends.
func (k *checker) noteEnd(before, after *corev1.Pod, isOurs bool) {
	_, disruption := podutil.GetPodCondition(&after.Status, corev1.DisruptionTarget)
	switch {
	case ownerOf(before) == "":
	case before.Spec.NodeName == "":
		// The workload no longer wants this pod.
		k.makeUpFor(before)
	case disruption != nil || k.waived.Has(before.Spec.NodeName):
		k.losses = append(k.losses, loss{owner: ownerOf(before), pod: before.Name, at: time.Now(), isOurs: isOurs})
	}
}

// makeUpFor ends the oldest loss of the pod's owner, or one of ours if the pod is on a replacement. It reports whether there was one.
func (k *checker) makeUpFor(pod *corev1.Pod) bool {
	i := slices.IndexFunc(k.losses, func(l loss) bool { return l.owner == ownerOf(pod) && l.isOurs })
	if i < 0 || !k.isReservedReplacement(pod.Spec.NodeName) {
		i = slices.IndexFunc(k.losses, func(l loss) bool { return l.owner == ownerOf(pod) })
	}
	if i < 0 {
		return false
	}
	k.checkWaitAfter(k.losses[i])
	k.losses = slices.Delete(k.losses, i, i+1)
	return true
}

// checkWaitAfter leaves out the time in which no node could be had.
func (k *checker) checkWaitAfter(l loss) {
	if l.isOurs && k.excusedUntil.Before(l.at) {
		k.check("a pod that we moved has waited for more than two boots", time.Since(l.at) <= twoBoots, l.pod)
	}
}

// checkLosses also forgets those for which no pod was created.
func (k *checker) checkLosses() {
	k.losses = slices.DeleteFunc(k.losses, func(l loss) bool { return time.Since(l.at) > recreationTime && !k.hasPendingPodFor(l) })
	for i, l := range k.losses {
		if time.Since(l.at) > twoBoots {
			k.checkWaitAfter(l)
			k.losses[i].isOurs = false
		}
	}
}

func (k *checker) hasPendingPodFor(l loss) bool {
	for _, pod := range k.pods {
		if ownerOf(pod) == l.owner && pod.Spec.NodeName == "" && cluster.IsAlive(pod) && pod.CreationTimestamp.Time.Before(l.at.Add(recreationTime)) {
			return true
		}
	}
	return false
}

// excuseWaits applies to the pods that have been overtaken or moved, and to those that are moved within this time.
func (k *checker) excuseWaits(lasting time.Duration) {
	clear(k.overtaken)
	k.excusedUntil = slices.MaxFunc([]time.Time{k.excusedUntil, time.Now().Add(lasting)}, time.Time.Compare)
}

package scenarios

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// shape is some pods of one size.
type shape struct{ milliCPU, mib, count int64 }

// applyReleasedPools applies the two NodePools that the chart creates, with no limits and no consolidation.
func (c *cluster) applyReleasedPools() {
	const packed = v1alpha2.AnnotationPackForPrice + ": 'true'"
	c.applyPool(pool{name: "any-size", annotations: packed, spec: "weight: 10, " + neverConsolidate})
	c.applyPool(pool{name: "best-value", annotations: packed, spec: "weight: 100, " + neverConsolidate,
		requirements: "{key: " + v1alpha2.LabelValueForMoney + ", operator: In, values: [best]}"})
}

const stockPacking = v1alpha2.AnnotationPackForPrice + ": 'false'"

// awaitSettled returns when every node is usable and every pod runs, also after two more rounds of disruption.
func (c *cluster) awaitSettled() {
	settled := func() bool {
		var pods corev1.PodList
		c.must(c.Client.List(c.t.Context(), &pods))
		return len(c.claims()) == len(c.claimsThatAre(karpv1.ConditionTypeInitialized)) &&
			!slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending })
	}
	c.await("every pod to run", settled)
	c.awaitDisruptionRounds(2)
	c.await("every pod to run", settled)
}

// planBeforeBooting starts the controller, and keeps its servers from joining until release is called. Once
// they join, Kubernetes may place pods otherwise than core planned, and leave one that needs another node.
func (c *cluster) planBeforeBooting() (release func()) {
	release = c.Hold(testbed.UserData)
	c.startController()
	c.awaitClaims(karpv1.ConditionTypeLaunched, 1)
	c.awaitRounds(2)
	return release
}

// createAsOneBatch stops the controller, and returns when all the pods are pending.
func (c *cluster) createAsOneBatch(workload []shape) {
	c.pauseOnceReady()
	for i, s := range workload {
		c.create(testbed.Deployment(fmt.Sprint("app", i), int32(s.count), //nolint:gosec // The counts are small.
			fmt.Sprintf("cpu=%dm", s.milliCPU), fmt.Sprintf("memory=%dMi", s.mib)))
	}
	for i, s := range workload {
		c.await("the pods to be pending", func() bool { return len(c.pods(fmt.Sprint("app", i), testbed.Unschedulable)) == int(s.count) })
	}
}

func (c *cluster) awaitAllRunning(workload []shape) {
	for i, s := range workload {
		c.awaitRunning(fmt.Sprint("app", i), int(s.count))
	}
}

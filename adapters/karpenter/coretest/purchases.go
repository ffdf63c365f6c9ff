package coretest

import (
	"maps"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// PurchaseFor returns the record of a purchase for the pod, made now in the NodeClaim's NodePool.
func (e *Environment) PurchaseFor(claim *karpv1.NodeClaim, pod *corev1.Pod) waste.Purchase {
	e.t.Helper()
	planned := &corescheduling.NodeClaim{Pods: []*corev1.Pod{pod}}
	planned.NodePoolName = claim.Labels[karpv1.NodePoolLabelKey]
	require.NoError(e.t, e.Purchases.Record(e.Context, []*corescheduling.NodeClaim{planned}))
	maps.Copy(claim.Annotations, planned.Annotations)
	bought, _ := purchase.Of(claim)
	return bought
}

// BoughtFor is PurchaseFor for a stored NodeClaim.
func (e *Environment) BoughtFor(claim *karpv1.NodeClaim, pod *corev1.Pod) waste.Purchase {
	e.t.Helper()
	bought := e.PurchaseFor(claim, pod)
	e.Update(claim)
	return bought
}

// Waste counts earlier batches as wasted in the NodePool, each for the pod "web" and for another workload.
func (e *Environment) Waste(batches int) {
	e.t.Helper()
	for range batches {
		bought := e.PurchaseFor(testenv.NodeClaim("wasted"), testenv.PendingPod("web"))
		bought.Workloads = append(bought.Workloads, bought.Batch.String())
		e.Breaker.Wasted(waste.Waste{Purchase: bought, Cause: "a test"})
		e.Clock.Step(time.Second)
	}
}

package leaving

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

func (r round) removalStateOf(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (removal protection.RemovalState, err error) {
	pool := r.pools[claim.Labels[karpv1.NodePoolLabelKey]]
	if pool == nil || !nodepool.SettingsOf(pool).ProtectWorkloads || r.isPaused || node.Labels[v1alpha2.ReservationKey] != "" {
		return removal, nil
	}
	if nodeclaim.DriftReason(claim) != "" && nodepool.Budget(pool, karpv1.DisruptionReasonDrifted)(1, r.now) > 0 {
		return r.driftState(ctx, claim, node)
	}
	removal.IsEmptyAndNearlyDue, err = r.isEmptyAndNearlyDue(ctx, pool, claim, node)
	return removal, err
}

func (r round) driftState(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (protection.RemovalState, error) {
	removal := protection.RemovalState{IsDrifted: true}
	removal.FirstCordoned, _ = kube.Timestamp(node, v1alpha2.AnnotationFirstCordonedAt) // A damaged value counts as none.
	snapshot, err := r.snapshot()
	if err != nil || snapshot.Node(node.Name).DoNotDisrupt {
		return removal, err
	}
	removal.AwaitsPods = snapshot.Node(node.Name).AwaitsPods(r.now) || node.Labels[v1alpha2.LabelCordonedForJobs] != ""
	if removal.AwaitsPods {
		removal.IsNeeded, err = r.isNeeded(ctx, claim, node)
	}
	return removal, err
}

// isNeeded reports whether the node has room for a pod for which provisioning has found no node.
func (r round) isNeeded(ctx context.Context, claim *karpv1.NodeClaim, node *corev1.Node) (bool, error) {
	pending, err := r.unschedulable()
	if err != nil || len(pending) == 0 {
		return false, err
	}
	bound, err := nodeutils.GetPods(ctx, r.client, node.Name)
	if err != nil {
		return false, err
	}
	free := resources.Subtract(node.Status.Allocatable, resources.RequestsForPods(slices.DeleteFunc(bound, podutils.IsTerminal)...))
	return slices.ContainsFunc(pending, func(pod *corev1.Pod) bool { return podspec.FitsOn(pod, node.Labels, claim.Spec.Taints, free) }), nil
}

// isEmptyAndNearlyDue is false for a node that a pod or a CapacityBuffer is planned for, and for one that nothing may remove.
func (r round) isEmptyAndNearlyDue(ctx context.Context, pool *karpv1.NodePool, claim *karpv1.NodeClaim, node *corev1.Node) (bool, error) {
	from, isHeld := nodepool.SettingsOf(pool).PaidFrom(claim)
	if !isHeld || r.hold == 0 || !r.hold.Period().NearlyDue(from, r.now) || !nodeclaim.Condition(claim, karpv1.ConditionTypeConsolidatable).IsTrue() {
		return false, nil
	}
	// A node that is marked stays so while core plans pods for it, because that is only one of the places where they fit.
	isPlannedFor := r.stack.Cluster.IsNodeNominated(claim.Status.ProviderID) && !isMarked(node)
	if pool.Spec.Replicas != nil || isPlannedFor || r.stack.Cluster.HasBufferPods(claim.Status.ProviderID) {
		return false, nil
	}
	pods, err := kube.ListPods(ctx, r.client, kube.OnNode(node.Name))
	if err != nil || slices.ContainsFunc(pods, podutils.IsReschedulable) {
		return false, err
	}
	snapshot, err := r.snapshot()
	if err != nil {
		return false, err
	}
	return !snapshot.Node(node.Name).DoNotDisrupt && !snapshot.Check(protection.Price, node.Name).Blocker.Blocks(), nil
}

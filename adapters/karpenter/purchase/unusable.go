package purchase

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// ReviewRound judges each node whose pods, in this round of scheduling, need yet another node or are held back by their scheduler.
// It reports whether it has recorded anything, which may have paused some of the round's launches.
func (t *Tracker) ReviewRound(ctx context.Context, results corescheduling.Results) (anyRecorded bool, _ error) {
	anyRecorded, err := t.reviewOtherSchedulers(ctx, results)
	waiting := waitingPods(results)
	if err != nil || len(waiting) == 0 {
		return anyRecorded, err
	}
	for _, node := range results.ExistingNodes {
		if !node.Managed() || !node.Registered() || t.YoungFor(node.NodeClaim) == 0 || isExpectedToRefusePods(node.StateNode) {
			continue
		}
		counted, err := t.reviewNode(ctx, node, waiting)
		if err != nil {
			return false, err
		}
		anyRecorded = anyRecorded || counted
	}
	return anyRecorded, nil
}

// isExpectedToRefusePods is true for a node that we are removing, and for a spot node that may have been reclaimed.
func isExpectedToRefusePods(node *state.StateNode) bool {
	isReclaimed := node.Labels()[karpv1.CapacityTypeLabelKey] == karpv1.CapacityTypeSpot && isDown(node)
	return isReclaimed || kube.IsDisrupted(node.Node) || node.Labels()[v1alpha2.LabelCordonedForJobs] != ""
}

func isDown(node *state.StateNode) bool { return node.Initialized() && !kube.IsReady(node.Node) }

// waitingPods returns the oldest pending pod of each workload that fits on no existing node.
func waitingPods(results corescheduling.Results) map[string]*corev1.Pod {
	pods := slices.AppendSeq(core.PodsOf(results.NewNodeClaims), maps.Keys(results.PodErrors))
	oldest := map[string]*corev1.Pod{}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" {
			continue
		}
		if key := WorkloadOf(pod); oldest[key] == nil || pod.CreationTimestamp.Before(&oldest[key].CreationTimestamp) {
			oldest[key] = pod
		}
	}
	return oldest
}

// reviewNode counts the purchase only for the workloads that the node is of no use to.
func (t *Tracker) reviewNode(ctx context.Context, node *corescheduling.ExistingNode, waiting map[string]*corev1.Pod) (counted bool, _ error) {
	purchase, _ := Of(node.NodeClaim)
	wasted := waste.Waste{Purchase: purchase, Since: t.clock.Now()}
	wasted.Workloads = nil
	for _, key := range purchase.Workloads {
		pod := waiting[key]
		if pod == nil || !isBoughtFor(node.NodeClaim, purchase, pod) {
			continue
		}
		rejection := rejectionOf(node.StateNode, pod)
		evidence := t.evidenceOf(node, pod)
		evidence.RejectsPod = rejection != ""
		// The node's pods are listed only if the verdict depends on them.
		if !evidence.IsWasted() {
			continue
		}
		bound, err := node.StateNode.Pods(ctx, t.client)
		if err != nil {
			return false, fmt.Errorf("listing the pods of node %s: %w", node.Name(), err)
		}
		evidence.HasOwnPods = slices.ContainsFunc(slices.Concat(bound, node.Pods), func(other *corev1.Pod) bool {
			return podutils.IsActive(other) && isOfAny(purchase.Workloads, other)
		})
		if evidence.IsWasted() {
			wasted.Workloads = append(wasted.Workloads, key)
			wasted.Cause = describeWait(pod) + ", and " + cmp.Or(rejection, "cannot use the empty node "+node.Name()+"; read the pod's events")
		}
	}
	if len(wasted.Workloads) == 0 {
		return false, nil
	}
	return t.count(ctx, node.NodeClaim, wasted)
}

func describeWait(pod *corev1.Pod) string {
	if core.IsVirtualPod(pod) {
		return fmt.Sprintf("replica %s of a CapacityBuffer has no room", client.ObjectKeyFromObject(pod))
	}
	return fmt.Sprintf("pod %s is still Pending", client.ObjectKeyFromObject(pod))
}

func (t *Tracker) evidenceOf(node *corescheduling.ExistingNode, pod *corev1.Pod) waste.Node {
	all := node.PodRequests()
	daemons := node.DaemonSetRequests()
	evicting := slices.DeleteFunc(slices.Clone(node.Taints()), func(taint corev1.Taint) bool { return taint.Effect != corev1.TaintEffectNoExecute })
	_, isEvicted := podspec.UntoleratedTaint(pod, evicting)
	return waste.Node{
		SinceRegistration: t.clock.Since(node.Node.CreationTimestamp.Time),
		IsTaken:           len(node.Pods) > 0 || all.Pods().Value() > daemons.Pods().Value() || reservation.IsReserved(node.Labels()),
		HadPods:           !node.NodeClaim.Status.LastPodEventTime.IsZero(),
		IsCordoned:        node.Node.Spec.Unschedulable,
		HasDied:           isDown(node.StateNode) || isEvicted,
		PodIsNewer:        isNewer(pod, node.NodeClaim),
		IsForBuffer:       core.IsVirtualPod(pod),
	}
}

// rejectionOf says why the pod could not use the node even if it were empty. It is "" if it could.
func rejectionOf(node *state.StateNode, pod *corev1.Pod) string {
	if isDown(node) {
		return fmt.Sprintf("node %s is no longer Ready; check its kubelet, and what may stop its server", node.Name())
	}
	if taint, found := podspec.UntoleratedTaint(pod, node.Taints()); found {
		return fmt.Sprintf("does not tolerate the taint %s of node %s; add it to the NodePool's taints or startupTaints, or stop what sets it", taint.ToString(), node.Name())
	}
	if scheduling.NewLabelRequirements(node.Labels()).Compatible(scheduling.NewStrictPodRequirements(pod)) != nil {
		return fmt.Sprintf("the labels of node %s do not match its selector or affinity; check what changes them", node.Name())
	}
	if !resources.Fits(resources.RequestsForPods(pod), resources.Subtract(node.Allocatable(), node.DaemonSetRequests())) {
		return fmt.Sprintf("node %s has less room than was planned; check the requests of its DaemonSets, and the kubelet's reserves", node.Name())
	}
	return ""
}

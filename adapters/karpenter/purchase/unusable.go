package purchase

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// ReviewRound judges each node whose pods, in this round of scheduling, need yet another node.
// It reports whether it counted a wasted purchase, which may have paused some of the round's launches.
func (t *Tracker) ReviewRound(ctx context.Context, results corescheduling.Results) (anyCounted bool, _ error) {
	waiting := waitingPods(results)
	if len(waiting) == 0 {
		return false, nil
	}
	for _, node := range results.ExistingNodes {
		if !node.Managed() || !node.Registered() || kube.IsDisrupted(node.Node) || node.Labels()[v1alpha2.LabelCordonedForJobs] != "" {
			continue
		}
		counted, err := t.reviewNode(ctx, node, waiting)
		if err != nil {
			return false, err
		}
		anyCounted = anyCounted || counted
	}
	return anyCounted, nil
}

// waitingPods returns the oldest pending pod of each workload that fits on no existing node.
func waitingPods(results corescheduling.Results) map[string]*corev1.Pod {
	pods := slices.AppendSeq(core.PodsOf(results.NewNodeClaims), maps.Keys(results.PodErrors))
	oldest := map[string]*corev1.Pod{}
	for _, pod := range pods {
		if pod.Spec.NodeName != "" || core.IsVirtualPod(pod) {
			continue
		}
		if key := WorkloadOf(pod); oldest[key] == nil || pod.CreationTimestamp.Before(&oldest[key].CreationTimestamp) {
			oldest[key] = pod
		}
	}
	return oldest
}

func (t *Tracker) reviewNode(ctx context.Context, node *corescheduling.ExistingNode, waiting map[string]*corev1.Pod) (counted bool, _ error) {
	purchase, _ := Of(node.NodeClaim)
	for _, key := range purchase.Workloads {
		pod := waiting[key]
		if pod == nil || !isBoughtFor(node.NodeClaim, purchase, pod) {
			continue
		}
		rejection := rejectionOf(node.StateNode, pod)
		all := node.PodRequests()
		daemons := node.DaemonSetRequests()
		evidence := waste.Node{
			SinceRegistration: t.clock.Since(node.Node.CreationTimestamp.Time),
			HasOtherPods:      len(node.Pods) > 0 || all.Pods().Value() > daemons.Pods().Value(),
			RejectsPod:        rejection != "",
		}
		// The node's pods are listed only if the verdict depends on them.
		if !evidence.IsWasted() {
			continue
		}
		bound, err := node.StateNode.Pods(ctx, t.client)
		if err != nil {
			return false, fmt.Errorf("listing the pods of node %s: %w", node.Name(), err)
		}
		evidence.HasOwnPods = slices.Contains(workloadsOf(slices.DeleteFunc(slices.Concat(bound, node.Pods), isEnding)), key)
		if evidence.IsWasted() {
			cause := fmt.Sprintf("pod %s is still Pending, and %s", client.ObjectKeyFromObject(pod), cmp.Or(rejection, "cannot use the empty node "+node.Name()+"; read the pod's events"))
			return t.count(ctx, node.NodeClaim, purchase, cause)
		}
	}
	return false, nil
}

func isEnding(pod *corev1.Pod) bool { return !podutils.IsActive(pod) }

// rejectionOf says why the pod could not use the node even if it were empty. It is "" if it could.
func rejectionOf(node *state.StateNode, pod *corev1.Pod) string {
	if node.Initialized() && !kube.IsReady(node.Node) {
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

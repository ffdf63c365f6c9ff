package snapshot

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// PendingDaemonSetPod is a DaemonSet's pod for which its node has no room.
type PendingDaemonSetPod struct {
	*corev1.Pod

	Node string
	// DaemonSet has the form namespace/name.
	DaemonSet string
}

// AsPendingDaemonSetPod reports false for any other pod.
func AsPendingDaemonSetPod(pod *corev1.Pod) (_ PendingDaemonSetPod, isPending bool) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || !podutils.IsOwnedByDaemonSet(pod) || podutils.IsScheduled(pod) || !podutils.FailedToSchedule(pod) || !podutils.IsActive(pod) {
		return PendingDaemonSetPod{}, false
	}
	node := targetNodeOf(pod)
	return PendingDaemonSetPod{Pod: pod, Node: node, DaemonSet: pod.Namespace + "/" + owner.Name}, node != ""
}

// targetNodeOf reads the affinity by which the DaemonSet controller names a pod's node.
func targetNodeOf(pod *corev1.Pod) string {
	for _, term := range podspec.NodeTerms(pod.Spec) {
		for _, field := range term.MatchFields {
			if field.Key == metav1.ObjectNameField && len(field.Values) == 1 {
				return field.Values[0]
			}
		}
	}
	return ""
}

// DaemonSetProblems names each DaemonSet that has pending pods for initialized nodes of these NodeClaims, and says what happens next.
func DaemonSetProblems(pods []corev1.Pod, claims []*karpv1.NodeClaim) (problems []advice.Problem) {
	byNode := map[string]*karpv1.NodeClaim{}
	for _, claim := range claims {
		if nodeclaim.Initialized(claim) && claim.DeletionTimestamp == nil {
			byNode[claim.Status.NodeName] = claim
		}
	}
	nodes := map[string]int{}
	replaced := map[string]int{}
	for i := range pods {
		pod, isPending := AsPendingDaemonSetPod(&pods[i])
		if claim := byNode[pod.Node]; isPending && claim != nil {
			nodes[pod.DaemonSet]++
			if strings.Contains(claim.Annotations[v1alpha2.AnnotationNoRoomFor], pod.DaemonSet+"@") {
				replaced[pod.DaemonSet]++
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		problem := advice.Problem{Cause: fmt.Sprintf("DaemonSet %s has a pending pod for %d of Karpenter's nodes", name, nodes[name]), Fix: DaemonSetFix}
		if replaced[name] == nodes[name] {
			problem.Fix = "wait while those nodes are replaced, within their NodePools' budgets"
		}
		problems = append(problems, problem)
	}
	return problems
}

// DaemonSetFix is the advice for a DaemonSet's pending pod whose node is not being replaced.
const DaemonSetFix = "a node with no room for it is marked for replacement within two minutes; " +
	"if it is not, lower the DaemonSet's requests or allow larger plans, and delete the pending pod"

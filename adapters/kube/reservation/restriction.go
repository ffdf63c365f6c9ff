package reservation

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// An expensive node is restricted to the pods that suit it. That is a reservation whose value is the name of the plan, with no label and no end.

// ExpensivePlan takes the labels and annotations of a Node or a NodeClaim. It returns "" unless the node may be restricted.
// One that has fallen back to another plan may not.
func ExpensivePlan(labels, annotations map[string]string) string {
	if plan := annotations[v1alpha2.AnnotationExpensivePlan]; plan == labels[corev1.LabelInstanceTypeStable] {
		return plan
	}
	return ""
}

// IsRestricted is false for a Node that is still reserved for its planned pods.
func IsRestricted(node *corev1.Node) bool {
	return !IsReserved(node.Labels) && kube.HasTaint(node, Taint(""))
}

// Restrict adds or removes the taint. It leaves a Node that is still reserved as it is.
func Restrict(node *corev1.Node, wanted bool) {
	if plan := ExpensivePlan(node.Labels, node.Annotations); plan != "" && !IsReserved(node.Labels) {
		kube.SetTaint(node, Taint(plan), wanted)
	}
}

package kube

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/steering"
)

// SetSteering gives the Node as many soft taints as its level.
func SetSteering(node *corev1.Node, level steering.Level) {
	for each := steering.Preferred + 1; each <= steering.Avoided; each++ {
		SetTaint(node, corev1.Taint{Key: v1alpha2.TaintSteering + strconv.Itoa(int(each)), Effect: corev1.TaintEffectPreferNoSchedule}, each <= level)
	}
}

// HideSoftTaints removes ours from a Node that core is to see. Core takes them for hard ones, and would buy a server for pods that this node has room for.
func HideSoftTaints(node *corev1.Node) {
	SetTaint(node, LeavingTaint, false)
	SetSteering(node, steering.Preferred)
}

// HasOthersSoftTaint reports whether someone else asks that pods avoid the Node.
func HasOthersSoftTaint(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule && t.Key != v1alpha2.TaintLeaving && !strings.HasPrefix(t.Key, v1alpha2.TaintSteering)
	})
}

package kube

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

var (
	// LeavingTaint makes kube-scheduler prefer other nodes.
	LeavingTaint = corev1.Taint{Key: v1alpha2.TaintLeaving, Effect: corev1.TaintEffectPreferNoSchedule}
	// OutOfServiceTaint makes Kubernetes detach a node's volumes without waiting for its kubelet.
	OutOfServiceTaint = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "server-stopped", Effect: corev1.TaintEffectNoExecute}
)

// HasTaint compares the key and the effect.
func HasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// SetTaint adds or removes a taint. It does not change the Node's list in place, because a cache may share that.
func SetTaint(node *corev1.Node, taint corev1.Taint, wanted bool) {
	switch has := HasTaint(node, taint); {
	case wanted && !has:
		node.Spec.Taints = append(slices.Clone(node.Spec.Taints), taint)
	case has && !wanted:
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	}
}

// IsDisrupted reports whether core has tainted the Node because it is about to drain it.
func IsDisrupted(node *corev1.Node) bool {
	return HasTaint(node, karpv1.DisruptedNoScheduleTaint)
}

// StoreTaint adds a taint to a Node, or removes it. It fails with a conflict if the Node changes meanwhile.
func StoreTaint(ctx context.Context, reader client.Reader, writer client.Writer, name string, taint corev1.Taint, wanted bool) error {
	var node corev1.Node
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || HasTaint(&node, taint) == wanted {
		return client.IgnoreNotFound(err)
	}
	stored := node.DeepCopy()
	SetTaint(&node, taint, wanted)
	return client.IgnoreNotFound(writer.Patch(ctx, &node, LockedPatch(stored)))
}

package core

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// movingPodsClient shows the pods of a node as they would be created again after a drain.
// It leaves out those that will not need another node, and undoes resizes.
type movingPodsClient struct {
	client.Client
	clock clock.PassiveClock
	// Without the right to read workloads, a resized pod is left as it is.
	mayReadWorkloads snapshot.MayReadWorkloads
}

func (c movingPodsClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	pods, isPods := list.(*corev1.PodList)
	if !isPods || len(pods.Items) == 0 || selectedNode(options) == "" {
		return nil
	}
	waitsForPods, err := c.isForced(ctx, pods.Items)
	if err != nil {
		return err
	}
	// A released pod's successor is counted in its place.
	pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return podspec.IsReleased(&pod) || waitsForPods && snapshot.EndsOnItsNode(&pod)
	})
	for i := range pods.Items {
		if err := c.undoResize(ctx, &pods.Items[i]); err != nil {
			return err
		}
	}
	return nil
}

// isForced reports whether the pods' node is replaced while its drain waits for some of them to end. They need no room on the replacement.
func (c movingPodsClient) isForced(ctx context.Context, pods []corev1.Pod) (bool, error) {
	if !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return snapshot.EndsOnItsNode(&pod) }) {
		return false, nil
	}
	var node corev1.Node
	if err := c.Get(ctx, client.ObjectKey{Name: pods[0].Spec.NodeName}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return false, client.IgnoreNotFound(err)
	}
	var pool karpv1.NodePool
	err := c.Get(ctx, client.ObjectKey{Name: node.Labels[karpv1.NodePoolLabelKey]}, &pool)
	if err != nil || pool.Spec.Template.Spec.TerminationGracePeriod == nil || !nodepool.SettingsOf(&pool).ProtectWorkloads {
		return false, client.IgnoreNotFound(err)
	}
	claims, err := nodeutils.GetNodeClaims(ctx, c.Client, &node)
	return slices.ContainsFunc(claims, func(claim *karpv1.NodeClaim) bool {
		return (&protection.Node{ForcedFrom: nodeclaim.ForcedFrom(claim)}).IsForced(c.clock.Now())
	}), err
}

// selectedNode returns the node whose pods a list asks for, or "".
func selectedNode(options []client.ListOption) string {
	selector := (&client.ListOptions{FieldSelector: fields.Everything()}).ApplyOptions(options).FieldSelector
	name, _ := selector.RequiresExactMatch("spec.nodeName")
	return name
}

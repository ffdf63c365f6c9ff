// Package movingpods shows core's scheduler the pods of a node as they would be created again after a drain.
package movingpods

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// Client changes the lists of one node's pods. It leaves out those that will not need another node, and undoes resizes.
type Client struct {
	client.Client

	Clock clock.PassiveClock
	// MayReadWorkloads is false if the controller lacks that right. A resized pod is then left as it is.
	MayReadWorkloads bool
}

// List implements client.Reader.
func (c Client) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	pods, isPods := list.(*corev1.PodList)
	if !isPods || len(pods.Items) == 0 || kube.SelectedNode(options) == "" {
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
func (c Client) isForced(ctx context.Context, pods []corev1.Pod) (bool, error) {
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
		return (&protection.Node{ForcedFrom: nodeclaim.ForcedFrom(claim)}).IsForced(c.Clock.Now())
	}), err
}

package gauges

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// addKeptNodes adds the series of the nodes that should be replaced, and are not.
func (c *collection) addKeptNodes(ctx context.Context, claims []*karpv1.NodeClaim) error {
	readSnapshot := sync.OnceValues(func() (*snapshot.Snapshot, error) { return c.snapshots(ctx) })
	for _, claim := range claims {
		_, isStopped := nodeclaim.StopOf(claim)
		isDown := c.isDown(ctx, claim)
		drifted := nodeclaim.TrueSince(claim, karpv1.ConditionTypeDrifted)
		if !isStopped && !isDown && drifted.IsZero() {
			continue
		}
		snapshot, err := readSnapshot()
		if err != nil {
			return err
		}
		series := func(key, value string) labels {
			return labels{"nodeclaim": claim.Name, "nodepool": claim.Labels[karpv1.NodePoolLabelKey], key: value}
		}
		if kept := keptBy(snapshot, claim, isStopped, isDown); kept.Blocks() {
			c.add(ports.ServerKept, 1, series("reason", string(kept.Cause)))
		}
		if !drifted.IsZero() {
			blocker := snapshot.Check(protection.Replacement, claim.Status.NodeName).Blocker
			c.add(ports.DriftWaitSeconds, c.clock.Since(drifted).Seconds(), series("blocked_by", blocker.Message))
		}
	}
	return nil
}

// isDown reports whether the node has joined and is not Ready, or has been rebooted and is not usable again.
func (c *Controller) isDown(ctx context.Context, claim *karpv1.NodeClaim) bool {
	var node corev1.Node
	if c.client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node, client.UnsafeDisableDeepCopy) != nil {
		return false
	}
	return !kube.IsReady(&node) || !nodeclaim.Initialized(claim)
}

func keptBy(snapshot *snapshot.Snapshot, claim *karpv1.NodeClaim, isStopped, isDown bool) protection.Blocker {
	switch {
	case claim.DeletionTimestamp != nil:
	case isStopped:
		return snapshot.Node(claim.Status.NodeName).KeepsStoppedServer()
	case isDown:
		return snapshot.Check(protection.Repair, claim.Status.NodeName).Blocker
	}
	return protection.Blocker{}
}

package gauges

import (
	"context"
	"fmt"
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

// readKeptNodes returns the series of the nodes that should be replaced, and are not.
func (c *Controller) readKeptNodes(ctx context.Context) (readings []ports.Reading, _ error) {
	var claims karpv1.NodeClaimList
	if err := c.client.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	readSnapshot := sync.OnceValues(func() (*snapshot.Snapshot, error) { return c.snapshots(ctx) })
	for i := range claims.Items {
		claim := &claims.Items[i]
		_, isStopped := nodeclaim.StopOf(claim)
		isDown := c.isDown(ctx, claim)
		drifted := nodeclaim.TrueSince(claim, karpv1.ConditionTypeDrifted)
		if !kube.IsOurs(claim.Spec.NodeClassRef) || !isStopped && !isDown && drifted.IsZero() {
			continue
		}
		snapshot, err := readSnapshot()
		if err != nil {
			return readings, err
		}
		series := func(key, value string) labels {
			return labels{"nodeclaim": claim.Name, "nodepool": claim.Labels[karpv1.NodePoolLabelKey], key: value}
		}
		if kept := keptBy(snapshot, claim, isStopped, isDown); kept.Blocks() {
			readings = append(readings, ports.Reading{Gauge: ports.ServerKept, Value: 1, Labels: series("reason", string(kept.Cause))})
		}
		if !drifted.IsZero() {
			blocker := snapshot.Check(protection.Replacement, claim.Status.NodeName).Blocker
			readings = append(readings, ports.Reading{
				Gauge: ports.DriftWaitSeconds, Value: c.clock.Since(drifted).Seconds(), Labels: series("blocked_by", blocker.Message),
			})
		}
	}
	return readings, nil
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

package core

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// stateClient is for the controllers that copy Nodes and NodeClaims into core's state. They store nothing.
type stateClient struct {
	client.Client

	clock clock.PassiveClock
}

func (c stateClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if err := c.Client.Get(ctx, key, object, options...); err != nil {
		return err
	}
	switch object := object.(type) {
	case *corev1.Node:
		// Core takes a soft taint for a hard one, and would buy a server for pods that this node has room for.
		kube.SetTaint(object, kube.LeavingTaint, false)
	case *karpv1.NodeClaim:
		// Core counts no terminating node against limits, replicas or budgets, and does not repair one.
		if !c.isCounted(object) {
			object.StatusConditions().SetTrue(karpv1.ConditionTypeInstanceTerminating)
		}
	}
	return nil
}

func (c stateClient) isCounted(claim *karpv1.NodeClaim) bool {
	if stop, isStopped := nodeclaim.StopOf(claim); isStopped {
		return stop.KeepsItsPlace
	}
	if claim.DeletionTimestamp == nil {
		return true
	}
	return nodeclaim.RemovalOf(claim).Reason != nodeclaim.ForExpiry || protection.ExpiryUsesBudget(claim.DeletionTimestamp.Time, c.clock.Now())
}

package drain

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/karpenter/pkg/apis"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// DeleteUnhealthy keeps a server with a local volume whose reboot has failed. Core takes NotFound to mean that it has nothing more to do.
func (g *Gate) DeleteUnhealthy(ctx context.Context, claim *karpv1.NodeClaim, remove func() error) error {
	snapshot, err := g.snapshot(ctx)
	if err != nil {
		return err
	}
	blocker := snapshot.Check(protection.Repair, claim.Status.NodeName).Blocker
	if !blocker.Blocks() {
		return remove()
	}
	g.recorder.Publish(Blocked(claim, protection.Repair, blocker))
	// Core has set a deadline for the drain, which would also cut short a later one.
	current := claim.DeepCopy()
	if err := kube.Annotate(ctx, g.client, current, karpv1.NodeClaimTerminationTimestampAnnotationKey, ""); err != nil {
		return err
	}
	// Core leaves the reboot's taint on a node that it expects to be deleted.
	if err := kube.StoreTaint(ctx, g.client, g.client, claim.Status.NodeName, karpv1.RebootingNoScheduleTaint, false); err != nil {
		return err
	}
	// The reboot counts against the NodePool's budgets until it ends.
	if nodeclaim.Condition(current, karpv1.ConditionTypeRebooting).IsTrue() {
		stored := current.DeepCopy()
		current.StatusConditions().SetFalse(karpv1.ConditionTypeRebooting, karpv1.RebootReasonFailed, "The node stays, because "+blocker.Message)
		if err := g.client.Status().Patch(ctx, current, kube.LockedPatch(stored)); err != nil {
			return err
		}
	}
	return apierrors.NewNotFound(schema.GroupResource{Group: apis.Group, Resource: "nodeclaims"}, claim.Name)
}

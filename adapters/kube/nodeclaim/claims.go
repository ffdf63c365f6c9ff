package nodeclaim

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// NodeDescriber says what a node holds.
type NodeDescriber interface {
	Node(ctx context.Context, name string) (*protection.Node, error)
}

// Claims implements ports.Claims.
type Claims struct {
	cached     client.Client
	live       client.Reader
	recorder   events.Recorder
	nodes      NodeDescriber
	terminator *Terminator
}

func NewClaims(cached client.Client, live kube.LiveReader, recorder events.Recorder, nodes NodeDescriber, terminator *Terminator) *Claims {
	return &Claims{cached: cached, live: live, recorder: recorder, nodes: nodes, terminator: terminator}
}

// Launched implements ports.Claims.
func (c *Claims) Launched(ctx context.Context) ([]ports.LaunchedClaim, error) {
	claims, err := kube.ListNodeClaims(ctx, c.cached)
	if err != nil {
		return nil, err
	}
	var launched []ports.LaunchedClaim
	for _, claim := range claims {
		if member, err := Member(claim); err == nil {
			stop, _ := StopOf(claim)
			launched = append(launched, ports.LaunchedClaim{
				DeleteAt: stop.DeleteAt,
				Member:   member, Plan: claim.Labels[corev1.LabelInstanceTypeStable], NodeName: claim.Status.NodeName,
				Deleting: !claim.DeletionTimestamp.IsZero(), Rebooting: Condition(claim, karpv1.ConditionTypeRebooting).IsTrue(),
			})
		}
	}
	return launched, nil
}

// ListLive lists all NodeClaims, and implements ports.Claims. It includes those of any provider: an extra one can only keep a server from being deleted.
func (c *Claims) ListLive(ctx context.Context) (server.ClaimList, error) {
	var list karpv1.NodeClaimList
	if err := c.live.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	claims := make(server.ClaimList, len(list.Items))
	for i := range list.Items {
		claims[i], _ = Member(&list.Items[i]) // A NodeClaim that has not launched has no server.
	}
	return claims, nil
}

// Interrupt implements ports.Claims. The server has just gone, so core may be changing the NodeClaim too.
// A conflict is retried here, because no later check would report the interruption.
func (c *Claims) Interrupt(ctx context.Context, id server.Claim, why string) error {
	claim := &karpv1.NodeClaim{ObjectMeta: metav1.ObjectMeta{Name: id.Name, UID: types.UID(id.UID)}}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live, err := getLive(ctx, c.live, id)
		if err != nil {
			return err
		}
		claim = live
		return c.terminator.SkipDrain(ctx, claim)
	})
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && !Registered(claim) {
		c.terminator.RecordLaunchFailure(ctx, claim, repair.Created, why)
	}
	return c.terminator.Delete(ctx, claim, Interrupted, why)
}

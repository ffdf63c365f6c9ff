package disruption

import (
	"context"
	"errors"
	"slices"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// expiryMethod replaces an expired node that only a PodDisruptionBudget blocks. Its drain then waits for that budget, and forces nothing.
// A database operator switches its primary over only once the node is drained, so such a budget never opens by itself.
type expiryMethod struct {
	clock  clock.Clock
	client client.Client
	// drift is core's methods for dynamic and for static NodePools.
	drift []coredisruption.Method
}

func withExpiry(drift []coredisruption.Method, clk clock.Clock, kubeClient client.Client) []coredisruption.Method {
	if len(drift) == 0 {
		return nil
	}
	return append(slices.Clone(drift), expiryMethod{clock: clk, client: kubeClient, drift: drift})
}

func (expiryMethod) Reason() karpv1.DisruptionReason { return karpv1.DisruptionReasonDrifted }
func (expiryMethod) ConsolidationType() string       { return "expiry" }

// Class is that of repair, because it is the only one for which core does not reject a node that a PodDisruptionBudget blocks.
func (expiryMethod) Class() string { return coredisruption.RepairDisruptionClass }

// ShouldDisrupt makes the other checks that core leaves out for that class. The rules of protection cover a pod's do-not-disrupt.
func (m expiryMethod) ShouldDisrupt(ctx context.Context, c *coredisruption.Candidate) bool {
	if !nodeclaim.IsExpired(c.NodeClaim, m.clock.Now()) || nodeclaim.DriftReason(c.NodeClaim) == "" || c.ValidateNodeDisruptable(m.clock) != nil {
		return false
	}
	limits, limitsErr := pdb.NewLimits(ctx, m.client)
	pods, podsErr := c.Pods(ctx, m.client)
	if err := errors.Join(limitsErr, podsErr); err != nil {
		log.FromContext(ctx).Error(err, "failed checking what blocks an expired node, will retry", "Node", c.Name())
		return false
	}
	_, canEvict := limits.CanEvictPods(pods, m.clock, nil)
	return !canEvict
}

func (m expiryMethod) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	for _, method := range m.drift {
		own := slices.DeleteFunc(slices.Clone(candidates), func(c *coredisruption.Candidate) bool { return !method.ShouldDisrupt(ctx, c) })
		if commands, err := method.ComputeCommands(ctx, budgets, own...); err != nil || len(commands) > 0 {
			return commands, err
		}
	}
	return nil, nil
}

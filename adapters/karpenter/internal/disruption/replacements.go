package disruption

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/internal/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/internal/reservation"
)

// packedReplacements wraps drift and repair, and packs their replacements as provisioning packs new nodes.
type packedReplacements struct {
	wrapper

	planner provisioning.Planner
}

func (p packedReplacements) ComputeCommands(ctx context.Context, budgets map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	commands, err := p.Method.ComputeCommands(ctx, budgets, candidates...)
	if err != nil {
		return commands, err
	}
	for i := range commands {
		command := &commands[i]
		if len(command.Replacements) == 0 || slices.ContainsFunc(command.Candidates, (*coredisruption.Candidate).OwnedByStaticNodePool) {
			continue
		}
		competing, err := p.competingPods(ctx, command, budgets, candidates)
		if err != nil {
			return nil, fmt.Errorf("listing the pods that may be evicted at the same time: %w", err)
		}
		if err := p.repack(ctx, command, competing); err != nil {
			return nil, fmt.Errorf("packing replacements: %w", err)
		}
	}
	return commands, nil
}

// competingPods returns the pods of deleting nodes, and of the other candidates that the budgets allow to be disrupted while the command runs.
// Once evicted, they could take the room of the command's replacements.
func (p packedReplacements) competingPods(ctx context.Context, command *coredisruption.Command, budgets map[string]int, candidates []*coredisruption.Candidate) ([]*corev1.Pod, error) {
	left := maps.Clone(budgets)
	for _, c := range command.Candidates {
		left[c.NodePool.Name]--
	}
	var others []string
	for node := range p.planner.Cluster.Nodes() {
		if node.MarkedForDeletion() {
			others = append(others, node.Name())
			// The node gives its part of the budget back, perhaps before the command ends.
			left[node.Labels()[karpv1.NodePoolLabelKey]]++
		}
	}
	for _, c := range candidates {
		if left[c.NodePool.Name] > 0 && !slices.Contains(command.Candidates, c) {
			others = append(others, c.Name())
		}
	}
	return nodeutils.ReschedulablePods(ctx, p.planner.Client, others...)
}

// repack keeps core's replacements if the bounds leave a pod without a node. The launch then reports which bound it is.
func (p packedReplacements) repack(ctx context.Context, command *coredisruption.Command, competing []*corev1.Pod) error {
	leaving := sets.New[string]()
	holdsBuffer := false
	for _, c := range command.Candidates {
		leaving.Insert(c.Name())
		holdsBuffer = holdsBuffer || p.planner.Cluster.HasBufferPods(c.ProviderID())
	}
	// Core's simulation includes every pending pod and the pods of other deleting nodes. It cannot see that reserved nodes await them.
	isForeign := func(pod *corev1.Pod) bool {
		return !leaving.Has(pod.Spec.NodeName) && (!holdsBuffer || !coreprovisioning.IsVirtualPod(pod))
	}
	own := corescheduling.Results{ExistingNodes: command.Results.ExistingNodes}
	for _, replacement := range command.Replacements {
		claim := &corescheduling.NodeClaim{NodeClaimTemplate: replacement.NodeClaimTemplate, Pods: slices.DeleteFunc(slices.Clone(replacement.Pods), isForeign)}
		if len(claim.Pods) > 0 {
			own.NewNodeClaims = append(own.NewNodeClaims, claim)
		}
	}
	staying := slices.DeleteFunc(p.planner.Cluster.DeepCopyNodes().Active(), func(node *state.StateNode) bool { return leaving.Has(node.Name()) })
	packed, err := p.planner.Repack(ctx, own, staying, competing...)
	if err != nil || len(packed.PodErrors) > 0 {
		return err
	}
	command.Results.NewNodeClaims = packed.NewNodeClaims
	command.Replacements = nil
	for _, claim := range packed.NewNodeClaims {
		command.Replacements = append(command.Replacements, &coredisruption.Replacement{NodeClaim: claim})
	}
	return nil
}

// skipReserved wraps consolidation. A reserved node looks empty until its pods arrive.
type skipReserved struct{ wrapper }

func (s skipReserved) ShouldDisrupt(ctx context.Context, c *coredisruption.Candidate) bool {
	return reservation.OfNode(c.StateNode) == "" && s.Method.ShouldDisrupt(ctx, c)
}

package disruption

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// replacements plans the new nodes of drift and repair as provisioning plans new nodes.
type replacements struct {
	stack   *core.Stack
	planner provisioning.Planner
}

// pack is a check. It prefers a plan that puts no pod on another drifted node, from which it would be evicted again.
// It keeps core's replacements if the bounds leave a pod without a node. The launch then reports which bound it is.
func (p replacements) pack(ctx context.Context, r round, command *coredisruption.Command) (bool, error) {
	if command.Reboot || slices.ContainsFunc(command.Candidates, (*coredisruption.Candidate).OwnedByStaticNodePool) {
		return true, nil
	}
	if r.reason() == protection.Replacement && nodepool.SettingsOf(command.Candidates[0].NodePool).ProtectWorkloads && usesNode(command, command.Results, isDrifted) {
		apart, err := p.avoidDriftedNodes(ctx, command)
		if err != nil {
			return false, fmt.Errorf("planning replacements apart from drifted nodes: %w", err)
		}
		// Core waits too until such a node is initialized.
		if usesNode(command, apart, isStarting) {
			return false, nil
		}
		if packed, err := p.repackApart(ctx, r, command, apart); err != nil || packed {
			return err == nil, err
		}
	}
	_, err := p.repack(ctx, r, command, command.Results)
	return err == nil, err
}

// repackApart keeps the new nodes reserved only near a limit. kube-scheduler would otherwise bind the evicted pods to a drifted node.
func (p replacements) repackApart(ctx context.Context, r round, command *coredisruption.Command, apart corescheduling.Results) (bool, error) {
	if !apart.AllNonPendingPodsScheduled() {
		return false, nil
	}
	packed, err := p.repack(ctx, r, command, apart)
	if packed {
		setHold(command, reservation.NearLimits)
	}
	return packed, err
}

func isDrifted(node *state.StateNode) bool {
	return node.Managed() && nodeclaim.DriftReason(node.NodeClaim) != ""
}

func isStarting(node *state.StateNode) bool { return !node.Initialized() }

// usesNode reports whether a plan puts one of the command's own pods on such an existing node.
func usesNode(command *coredisruption.Command, plan corescheduling.Results, matches func(*state.StateNode) bool) bool {
	leaving := command.SourceNodeNames()
	return slices.ContainsFunc(plan.ExistingNodes, func(node *corescheduling.ExistingNode) bool {
		return matches(node.StateNode) && slices.ContainsFunc(node.Pods, func(pod *corev1.Pod) bool { return slices.Contains(leaving, pod.Spec.NodeName) })
	})
}

// avoidDriftedNodes schedules all the pods of core's simulation again.
func (p replacements) avoidDriftedNodes(ctx context.Context, command *coredisruption.Command) (corescheduling.Results, error) {
	pods := slices.Concat(core.PodsOn(command.Results.ExistingNodes), core.PodsOf(command.Results.NewNodeClaims))
	return p.planner.Reschedule(ctx, pods, slices.DeleteFunc(p.staying(command), isDrifted))
}

func (p replacements) staying(command *coredisruption.Command) state.StateNodes {
	leaving := command.SourceNodeNames()
	return slices.DeleteFunc(p.stack.Cluster.DeepCopyNodes().Active(), func(node *state.StateNode) bool { return slices.Contains(leaving, node.Name()) })
}

// competingPods returns the pods of deleting nodes, and of the other candidates that the budgets allow to be disrupted while the command runs.
// Once evicted, they could take the room of the command's replacements.
func (p replacements) competingPods(ctx context.Context, command *coredisruption.Command, budgets map[string]int, candidates []*coredisruption.Candidate) ([]*corev1.Pod, error) {
	left := maps.Clone(budgets)
	for _, c := range command.Candidates {
		left[c.NodePool.Name]--
	}
	var others []string
	for node := range p.stack.Cluster.Nodes() {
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
	return nodeutils.ReschedulablePods(ctx, p.stack.Client, others...)
}

// repack gives the command the cheapest replacements for a plan. It reports false, and changes nothing, if a pod is left without a node.
func (p replacements) repack(ctx context.Context, r round, command *coredisruption.Command, plan corescheduling.Results) (bool, error) {
	competing, err := p.competingPods(ctx, command, r.budgets, r.candidates)
	if err != nil {
		return false, fmt.Errorf("listing the pods that may be evicted at the same time: %w", err)
	}
	leaving := sets.New[string]()
	holdsBuffer := false
	for _, c := range command.Candidates {
		leaving.Insert(c.Name())
		holdsBuffer = holdsBuffer || p.stack.Cluster.HasBufferPods(c.ProviderID())
	}
	// Core's simulation includes every pending pod and the pods of other deleting nodes. It cannot see that reserved nodes await them.
	isForeign := func(pod *corev1.Pod) bool {
		return !leaving.Has(pod.Spec.NodeName) && (!holdsBuffer || !core.IsVirtualPod(pod))
	}
	own := corescheduling.Results{ExistingNodes: plan.ExistingNodes}
	for _, planned := range plan.NewNodeClaims {
		claim := &corescheduling.NodeClaim{NodeClaimTemplate: planned.NodeClaimTemplate, Pods: slices.DeleteFunc(slices.Clone(planned.Pods), isForeign)}
		if len(claim.Pods) > 0 {
			own.NewNodeClaims = append(own.NewNodeClaims, claim)
		}
	}
	packed, err := p.planner.Repack(ctx, own, p.staying(command), competing...)
	if err != nil {
		return false, fmt.Errorf("packing replacements: %w", err)
	}
	if len(packed.PodErrors) > 0 {
		return false, nil
	}
	command.Results = packed
	command.Replacements = nil
	for _, claim := range packed.NewNodeClaims {
		command.Replacements = append(command.Replacements, &coredisruption.Replacement{NodeClaim: claim})
	}
	return true, nil
}

// passOnDaemonSets is a check that refuses nothing. It keeps a replacement from being replaced for the same DaemonSets.
func passOnDaemonSets(_ context.Context, _ round, command *coredisruption.Command) (bool, error) {
	if names := command.Candidates[0].NodeClaim.Annotations[v1alpha2.AnnotationNoRoomFor]; names != "" {
		earlier := command.Candidates[0].NodeClaim.Annotations[v1alpha2.AnnotationRoomFor]
		all := sets.New(strings.Split(names+","+earlier, ",")...).Delete("")
		for _, replacement := range command.Replacements {
			core.Annotate(replacement.NodeClaim, v1alpha2.AnnotationRoomFor, strings.Join(sets.List(all), ","))
		}
	}
	return true, nil
}

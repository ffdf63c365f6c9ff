package core

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	claimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// Methods returns core's disruption methods.
func (s *Stack) Methods(ctx context.Context) []coredisruption.Method {
	return coredisruption.NewMethods(ctx, s.clock, s.Cluster, runningNodesClient{s.pods}, s.forDisruption, s.CloudProvider, s.recorder, s.Queue)
}

// InPlaceOf returns a wrapper of one of core's methods in a form that core also tells of the end of each pass.
func InPlaceOf(original, wrapper coredisruption.Method) coredisruption.Method {
	if repair, isRepair := original.(*coredisruption.Repair); isRepair {
		return wrappedRepair{Method: wrapper, passEnd: passEnd{repair}}
	}
	return wrapper
}

// Core calls an unexported method of Repair after each pass, which only embedding can forward.
// Repair is embedded one level deeper than the wrapper, so that the wrapper's methods win.
type (
	wrappedRepair struct {
		coredisruption.Method
		passEnd
	}
	passEnd struct{ *coredisruption.Repair }
)

// Candidates does what core's disruption controller does before it calls a method. It also returns the budget of each NodePool.
func (s *Stack) Candidates(ctx context.Context, method coredisruption.Method) ([]*coredisruption.Candidate, map[string]int, error) {
	candidates, totals, err := coredisruption.GetCandidatesWithTotals(
		ctx, s.Cluster, s.pods, s.recorder, s.clock, s.CloudProvider, method.ShouldDisrupt, method.Class(), s.Queue, s.cost)
	if err != nil || len(candidates) == 0 {
		return nil, nil, err
	}
	if setter, ok := method.(coredisruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
	budgets, err := coredisruption.BuildDisruptionBudgetMapping(ctx, s.Cluster, s.clock, s.plain, s.CloudProvider, s.recorder, method.Reason())
	return candidates, budgets, err
}

// CountsForBudgets reports whether a budget's percentage is taken of this node, which has a NodeClaim.
// Core's own count needs a copy of every node.
func CountsForBudgets(node *state.StateNode) bool {
	isTerminating := nodeclaim.Condition(node.NodeClaim, karpv1.ConditionTypeInstanceTerminating).IsTrue()
	return (node.Initialized() || node.RebootReturning()) && !isTerminating
}

// ComputeCommands runs a method. It is given copies, because some methods sort the candidates and count the budgets down.
func ComputeCommands(
	ctx context.Context, method coredisruption.Method, budgets map[string]int, candidates []*coredisruption.Candidate,
) ([]coredisruption.Command, error) {
	commands, err := method.ComputeCommands(ctx, maps.Clone(budgets), slices.Clone(candidates)...)
	for _, command := range commands {
		for _, replacement := range command.Replacements {
			restorePoolHash(replacement.NodeClaim)
		}
		// Packing builds other replacements from these.
		for _, claim := range command.Results.NewNodeClaims {
			restorePoolHash(claim)
		}
	}
	return slices.DeleteFunc(commands, func(c coredisruption.Command) bool { return len(c.Candidates) == 0 }), err
}

// ReleaseReplicas gives back the replicas of a static NodePool that core has reserved for a command, if its queue will not run that.
func (s *Stack) ReleaseReplicas(command coredisruption.Command) {
	if first := command.Candidates[0]; first.OwnedByStaticNodePool() {
		s.Cluster.NodePoolState.ReleaseNodeCount(first.NodePool.Name, int64(len(command.Replacements)))
	}
}

// QueuedCommand returns nil unless the queue is disrupting the node.
func (s *Stack) QueuedCommand(providerID string) *coredisruption.Command {
	s.Queue.RLock()
	defer s.Queue.RUnlock()
	return s.Queue.ProviderIDToCommand[providerID]
}

// SimulateConsolidation schedules the pods of a node elsewhere, as consolidation would.
func (s *Stack) SimulateConsolidation(ctx context.Context, gone *coredisruption.Candidate) (corescheduling.Results, error) {
	return coredisruption.SimulateScheduling(ctx, s.Client, s.Cluster, s.forDisruption, s.clock, s.recorder,
		[]corescheduling.Options{corescheduling.IsConsolidationSimulation}, coredisruption.SimulationOptions{}, gone)
}

// SimulateProvisioning schedules every pending pod, and the pods of these nodes, as if the nodes were gone.
func (s *Stack) SimulateProvisioning(ctx context.Context, gone []*coredisruption.Candidate) (corescheduling.Results, error) {
	return coredisruption.SimulateScheduling(
		ctx, s.Client, s.Cluster, s.provisioner, s.clock, s.recorder, nil, coredisruption.SimulationOptions{}, gone...)
}

// UpdateConditions has core set a NodeClaim's conditions Drifted and Consolidatable, and copies it into the state.
func (s *Stack) UpdateConditions(ctx context.Context, claim *karpv1.NodeClaim) error {
	_, err := claimdisruption.NewController(s.clock, s.plain, s.CloudProvider).Reconcile(ctx, claim)
	s.Cluster.UpdateNodeClaim(claim)
	return err
}

// schedulablePodsClient leaves out the pending pods that provisioning has found no node for.
// Core would plan a node for a pod that waits on a spend limit, and so find no saving anywhere.
type schedulablePodsClient struct {
	client.Client
	stack *Stack
}

func (c schedulablePodsClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if pods, isPods := list.(*corev1.PodList); isPods {
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" && c.stack.isUnschedulable(&pod) })
	}
	return err
}

// runningNodesClient leaves out the Nodes whose servers are known to be stopped.
// Core repairs nothing in a NodePool that has many unhealthy Nodes, and would count them.
type runningNodesClient struct{ client.Client }

func (c runningNodesClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if nodes, isNodes := list.(*corev1.NodeList); isNodes {
		nodes.Items = slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool { return kube.HasTaint(&node, kube.OutOfServiceTaint) })
	}
	return err
}

// queueClient is for core's queue of commands. That follows a command by its first NodeClaim, and would leave the other nodes
// tainted for good if that one went while successors start. So it is still given a NodeClaim that is gone.
type queueClient struct {
	client.Client

	queue *coredisruption.Queue
}

func (c queueClient) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	err := c.Client.Get(ctx, key, object, options...)
	claim, isClaim := object.(*karpv1.NodeClaim)
	if !isClaim || !apierrors.IsNotFound(err) {
		return err
	}
	for _, command := range c.queue.GetCommands() {
		if first := command.Candidates[0].NodeClaim; first.Name == key.Name {
			first.DeepCopyInto(claim)
			return nil
		}
	}
	return err
}

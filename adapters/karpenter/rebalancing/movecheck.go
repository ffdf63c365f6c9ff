package rebalancing

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// MoveCheck describes moves for the check that each must pass: those of rebalancing, and those of core's consolidation.
type MoveCheck struct {
	clock clock.PassiveClock
	stack *core.Stack
	loads *poolload.Reader
	// isPreview takes every node to be near the end of its paid time.
	isPreview bool
}

func NewMoveCheck(clk clock.PassiveClock, stack *core.Stack, loads *poolload.Reader) MoveCheck {
	return MoveCheck{clock: clk, stack: stack, loads: loads}
}

// NewPreviewMoveCheck is for a preview, which does not know when each node will be due.
func NewPreviewMoveCheck(clk clock.PassiveClock, stack *core.Stack, loads *poolload.Reader) MoveCheck {
	return MoveCheck{clock: clk, stack: stack, loads: loads, isPreview: true}
}

// poolCheck is the check in one NodePool, at one moment.
type poolCheck struct {
	MoveCheck

	pool string
	// load, spare, empty and laterSteps are zero unless followsLoad is set.
	followsLoad bool
	load        poolload.Load
	spare       offer.Size
	empty       []offer.SizedPlan
	replicas    snapshot.Replicas
	// laterSteps names the NodeClaims that an unfinished move in steps has bought room for.
	laterSteps sets.Set[string]
}

func (t MoveCheck) in(ctx context.Context, pool *karpv1.NodePool) (_ poolCheck, err error) {
	check := poolCheck{MoveCheck: t, pool: pool.Name}
	check.replicas, err = snapshot.CountReplicas(ctx, t.stack.Client)
	check.load, check.followsLoad = t.loads.Of(ctx, pool)
	if err != nil || !check.followsLoad {
		return check, err
	}
	check.spare, check.empty = t.spareRoomIn(pool)
	check.laterSteps, err = check.openSteps(ctx)
	return check, err
}

// openSteps leaves out a node that has got a pod which cannot be moved. The NodePool does not wait for that.
func (t poolCheck) openSteps(ctx context.Context) (sets.Set[string], error) {
	nodeNames := map[string]string{}
	later := sets.New[string]()
	for node := range t.stack.Cluster.Nodes() {
		if !node.Managed() || node.Labels()[karpv1.NodePoolLabelKey] != t.pool || node.MarkedForDeletion() {
			continue
		}
		nodeNames[node.NodeClaim.Name] = node.Name()
		if t.clock.Now().Before(rebalance.LastStepBy(t.load.Period, node.NodeClaim.CreationTimestamp.Time)) {
			later.Insert(nodeclaim.LaterStepNames(node.NodeClaim.Annotations)...)
		}
	}
	open := sets.New[string]()
	for name := range later.Intersection(sets.KeySet(nodeNames)) {
		pods, err := nodeutils.ReschedulablePods(ctx, t.stack.Client, nodeNames[name])
		if err != nil {
			return nil, err
		}
		if !snapshot.AnyUnmovable(pods, t.clock.Now()) {
			open.Insert(name)
		}
	}
	return open, nil
}

// spareRoomIn returns the empty nodes apart. It takes off the room that the pods of deleting nodes will need.
func (t MoveCheck) spareRoomIn(pool *karpv1.NodePool) (spare offer.Size, empty []offer.SizedPlan) {
	for node := range t.stack.Cluster.Nodes() {
		if !node.Managed() || node.Labels()[karpv1.NodePoolLabelKey] != pool.Name {
			continue
		}
		requests := requestsOn(node)
		spare = spare.Minus(requests)
		if node.MarkedForDeletion() {
			continue
		}
		if node.Initialized() && requests.Pods == 0 {
			empty = append(empty, planOf(node))
		} else {
			spare = spare.Plus(planOf(node).Allocatable)
		}
	}
	return spare, empty
}

func planOf(node *state.StateNode) offer.SizedPlan {
	return poolload.PlanOf(node.NodeClaim, node.Allocatable(), node.DaemonSetRequests())
}

// requestsOn leaves out the DaemonSets.
func requestsOn(node *state.StateNode) offer.Size {
	return instancetype.Size(node.PodRequests()).Minus(instancetype.Size(node.DaemonSetRequests()))
}

// describe also returns the pods that would be evicted.
func (t poolCheck) describe(ctx context.Context, c Candidate) (rebalance.Node, []*corev1.Pod, error) {
	pods, err := nodeutils.ReschedulablePods(ctx, t.stack.Client, c.Name())
	if err != nil {
		return rebalance.Node{}, nil, fmt.Errorf("listing the pods of node %s: %w", c.Name(), err)
	}
	node := rebalance.Node{
		Name: c.Name(), Price: pricing.FromPerHour(c.Price), Due: c.Due, Overlap: c.Overlap,
		Pods: len(pods), SensitivePods: lo.CountBy(pods, func(pod *corev1.Pod) bool { return t.replicas.Describe(pod).IsSensitive() }),
	}
	node.IsLaterStep = t.laterSteps.Has(c.NodeClaim.Name)
	if t.followsLoad {
		age := lo.MeanBy(pods, func(pod *corev1.Pod) float64 { return t.load.Period.Count(t.clock.Since(pod.CreationTimestamp.Time)) })
		plan := planOf(c.StateNode)
		node.Payback = rebalance.Payback(age, t.load.QuietPeriods)
		node.Room = plan.Allocatable
		node.IsExpensive = t.load.Worth.IsExpensive(plan)
	}
	return node, pods, nil
}

// moveOf takes the plan for the nodes' pods. That may also have other pods, as core's does.
func (t poolCheck) moveOf(nodes []rebalance.Node, plan corescheduling.Results) rebalance.Move {
	pool := rebalance.Pool{Spare: t.spare, Empty: t.empty, Load: t.load.Recent, Worth: t.load.Worth, HasLaterSteps: len(t.laterSteps) > 0}
	move := rebalance.Move{Nodes: nodes, Pool: pool}
	for _, claim := range plan.NewNodeClaims {
		move.NewPrice += priceOf(claim)
		move.NewRoom = move.NewRoom.Plus(roomOnNew(claim).free)
	}
	isMoved := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(nodes, func(node rebalance.Node) bool { return node.Name == pod.Spec.NodeName })
	}
	for _, node := range plan.ExistingNodes {
		if slices.ContainsFunc(node.Pods, isMoved) && t.wouldLeave(node.StateNode) {
			move.KeptPrice += nodeclaim.Rate(node.NodeClaim)
		}
	}
	return move
}

// wouldLeave is true for an empty node of the NodePool, unless it waits for later steps. Their move has counted its price.
func (t poolCheck) wouldLeave(node *state.StateNode) bool {
	isEmpty := node.Managed() && node.Labels()[karpv1.NodePoolLabelKey] == t.pool && requestsOn(node).Pods == 0
	return t.followsLoad && isEmpty && !t.laterSteps.HasAny(nodeclaim.LaterStepNames(node.NodeClaim.Annotations)...)
}

// consolidationOf is moveOf for one of core's plans, in which nothing keeps the pods from taking each other's room.
func (t poolCheck) consolidationOf(nodes []rebalance.Node, plan corescheduling.Results) rebalance.Move {
	move := t.moveOf(nodes, plan)
	move.MayStrandPods = mayStrand(namesOf(nodes), plan)
	return move
}

// RefusalsOfRemoval says why the pods of each node may not move, even if they need no new node. It leaves out the nodes that pass.
// Core returns only its first command, and waits before it does. So it must not be given the others.
func (t MoveCheck) RefusalsOfRemoval(ctx context.Context, candidates []*coredisruption.Candidate) (map[string]rebalance.Refusal, error) {
	refusals := map[string]rebalance.Refusal{}
	for _, ofPool := range byNodePool(candidates) {
		check, nodes, err := t.forConsolidation(ctx, ofPool)
		if err != nil {
			return nil, err
		}
		for _, node := range nodes {
			if refusal := check.moveOf([]rebalance.Node{node}, corescheduling.Results{}).Refusal(); refusal != "" {
				refusals[node.Name] = refusal
			}
		}
	}
	return refusals, nil
}

// Refusal says why one of core's commands may not run. It returns "" if it may.
// A command for several NodePools must keep the peak of each, and repay as a whole.
func (t MoveCheck) Refusal(ctx context.Context, command *coredisruption.Command) (rebalance.Refusal, error) {
	var parts []rebalance.Move
	for _, ofPool := range byNodePool(command.Candidates) {
		check, nodes, err := t.forConsolidation(ctx, ofPool)
		if err != nil {
			return "", err
		}
		if len(nodes) > 0 {
			parts = append(parts, check.consolidationOf(nodes, command.Results))
		}
	}
	if len(parts) == 0 {
		return "", nil
	}
	// The nodes that are not checked still add to the saving.
	checked := lo.FlatMap(parts, func(part rebalance.Move, _ int) []string { return namesOf(part.Nodes) })
	for _, c := range command.Candidates {
		if !slices.Contains(checked, c.Name()) {
			parts = append(parts, rebalance.Move{Nodes: []rebalance.Node{{Name: c.Name(), Price: pricing.FromPerHour(c.Price)}}})
		}
	}
	return rebalance.RefusalOfAll(parts), nil
}

func byNodePool(candidates []*coredisruption.Candidate) [][]*coredisruption.Candidate {
	return lo.PartitionBy(candidates, func(c *coredisruption.Candidate) string { return c.NodePool.Name })
}

// forConsolidation takes nodes of one NodePool. It leaves out those that are not checked, because they are not held for their paid time.
func (t MoveCheck) forConsolidation(ctx context.Context, candidates []*coredisruption.Candidate) (_ poolCheck, nodes []rebalance.Node, _ error) {
	check, err := t.in(ctx, candidates[0].NodePool)
	if err != nil || !check.followsLoad {
		return check, nil, err
	}
	for _, c := range candidates {
		from, isHeld := nodepool.SettingsOf(c.NodePool).PaidFrom(c.NodeClaim)
		if !isHeld || c.Price <= 0 {
			continue
		}
		timed := Candidate{Candidate: c, Due: true, Overlap: check.load.Period.Unused(from, t.clock.Now())}
		if t.isPreview {
			timed.Overlap = rebalance.TypicalHeldOverlap
		}
		node, _, err := check.describe(ctx, timed)
		if err != nil {
			return check, nil, err
		}
		nodes = append(nodes, node)
	}
	return check, nodes, nil
}

package core

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/google/uuid"
	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// resumeInterval is that of core's queue.
const resumeInterval = time.Second

// resumeController finishes the commands that the last leader had launched replacements for.
// Core keeps its commands in memory. After a restart it would keep the old nodes, and give the new ones to any pod.
type resumeController struct {
	stack   *Stack
	methods Methods
	resumed []*coredisruption.Command
}

func newResumeController(s *Stack, methods Methods) *resumeController {
	s.isResuming.Store(true)
	return &resumeController{stack: s, methods: methods}
}

// IsResuming is true until core's state shows which nodes the last leader was replacing.
func (s *Stack) IsResuming() bool { return s.isResuming.Load() }

// MoveOf says how far the removal is of the nodes that the NodeClaim was launched in place of.
func (s *Stack) MoveOf(claim *karpv1.NodeClaim) reservation.Move {
	replaced := nodeclaim.Replaces(claim)
	if len(replaced) == 0 {
		return reservation.NoMove
	}
	move := reservation.Draining
	for node := range s.Cluster.Nodes() {
		switch {
		case !isOneOf(node, replaced) || node.Deleted():
		case node.MarkedForDeletion():
			move = reservation.BeforeItsDrain
		default:
			return reservation.Abandoned
		}
	}
	return move
}

// IsAbandoned reports whether the NodeClaim was launched in place of a node that is no longer being removed.
func (s *Stack) IsAbandoned(claim *karpv1.NodeClaim) bool {
	return s.MoveOf(claim) == reservation.Abandoned
}

func isOneOf(node *state.StateNode, servers []server.ID) bool {
	return slices.ContainsFunc(servers, func(id server.ID) bool { return id.ProviderID() == node.ProviderID() })
}

func (c *resumeController) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "disruption.resume", c)
}

// Reconcile runs the queue's own steps for the resumed commands, because core keeps the queue's channel private.
func (c *resumeController) Reconcile(ctx context.Context) (reconciler.Result, error) {
	s := c.stack
	if s.IsResuming() && s.Cluster.Synced(ctx) {
		if err := c.resumeAll(ctx); err != nil {
			return reconciler.Result{}, err
		}
		s.isResuming.Store(false)
		s.TriggerReconcile()
	}
	c.resumed = slices.DeleteFunc(c.resumed, func(command *coredisruption.Command) bool {
		result, _ := s.Queue.Reconcile(ctx, command.Candidates[0].NodeClaim) // It logs its errors, and returns none.
		return result.IsZero()
	})
	if !s.IsResuming() && len(c.resumed) == 0 {
		return reconciler.Result{}, nil
	}
	return reconciler.Result{RequeueAfter: resumeInterval}, nil
}

func (c *resumeController) resumeAll(ctx context.Context) error {
	claims, claimsErr := kube.ListNodeClaims(ctx, c.stack.plain)
	pools, poolsErr := kube.ListNodePools(ctx, c.stack.plain)
	if err := errors.Join(claimsErr, poolsErr); err != nil {
		return err
	}
	poolsByName := kube.ByName(pools)
	for _, nodes := range groupByCommand(c.stack.Cluster.DeepCopyNodes().Active(), claims) {
		if command := c.commandOf(nodes, poolsByName); command != nil {
			c.enqueue(ctx, command)
		}
	}
	return nil
}

// commandNodes is the old and the new nodes of one command.
type commandNodes struct {
	old          state.StateNodes
	replacements []*karpv1.NodeClaim
}

// groupByCommand leaves out a replacement that an earlier command for the same nodes has left behind.
func groupByCommand(active state.StateNodes, claims []*karpv1.NodeClaim) map[string]commandNodes {
	all := map[string]commandNodes{}
	for _, claim := range claims {
		replaced := nodeclaim.Replaces(claim)
		if len(replaced) == 0 || claim.DeletionTimestamp != nil {
			continue
		}
		old := lo.Filter(active, func(node *state.StateNode, _ int) bool {
			return isOneOf(node, replaced) && isDisruptedBefore(node, claim)
		})
		if key := claim.Annotations[v1alpha2.AnnotationReplaces]; len(old) > 0 {
			all[key] = commandNodes{old: old, replacements: append(all[key].replacements, claim)}
		}
	}
	return all
}

// isDisruptedBefore allows for our clock, which has set the condition's time, being ahead of the API server's.
func isDisruptedBefore(node *state.StateNode, replacement *karpv1.NodeClaim) bool {
	const clockSkew = 5 * time.Second
	if node.NodeClaim == nil || node.Node == nil || !kube.IsDisrupted(node.Node) {
		return false
	}
	since := nodeclaim.TrueSince(node.NodeClaim, karpv1.ConditionTypeDisruptionReason)
	return !since.IsZero() && since.Before(replacement.CreationTimestamp.Add(clockSkew))
}

// commandOf returns nil if a replacement or a NodePool is missing.
func (c *resumeController) commandOf(nodes commandNodes, pools map[string]*karpv1.NodePool) *coredisruption.Command {
	stored := nodeclaim.CommandOf(nodes.replacements[0])
	reason := karpv1.DisruptionReason(nodeclaim.Condition(nodes.old[0].NodeClaim, karpv1.ConditionTypeDisruptionReason).Reason)
	method, found := lo.Find(c.methods, func(m coredisruption.Method) bool {
		return m.Reason() == reason && m.ConsolidationType() == stored.ConsolidationType
	})
	if !found || stored.Replacements != len(nodes.replacements) {
		return nil
	}
	now := c.stack.clock.Now()
	command := &coredisruption.Command{Method: method, ID: uuid.New(), CreationTimestamp: now}
	for _, node := range nodes.old {
		candidate := &coredisruption.Candidate{StateNode: node, NodePool: pools[node.Labels()[karpv1.NodePoolLabelKey]]}
		if candidate.NodePool == nil {
			return nil
		}
		if reason == karpv1.DisruptionReasonUnhealthy {
			candidate.RepairPolicyResult = node.GetRepairResult(now)
			candidate.TerminationGracePeriod = candidate.RepairPolicyResult.TerminationGracePeriod
		}
		command.Candidates = append(command.Candidates, candidate)
	}
	for _, claim := range nodes.replacements {
		command.Replacements = append(command.Replacements, &coredisruption.Replacement{Name: claim.Name, NodeClaim: asPlanned(claim)})
	}
	return command
}

// asPlanned has what core's queue reads of a replacement, for its log.
func asPlanned(claim *karpv1.NodeClaim) *corescheduling.NodeClaim {
	return &corescheduling.NodeClaim{NodeClaimTemplate: corescheduling.NodeClaimTemplate{
		NodePoolName: claim.Labels[karpv1.NodePoolLabelKey],
		Requirements: scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...),
	}}
}

// enqueue does what the queue's StartCommand does in memory. The taints and the NodeClaims exist.
func (c *resumeController) enqueue(ctx context.Context, command *coredisruption.Command) {
	s := c.stack
	for _, candidate := range command.Candidates {
		log.FromContext(ctx).Info("resuming the replacement of a node", "NodeClaim", client.ObjectKeyFromObject(candidate.NodeClaim))
		s.Cluster.MarkForDeletion(candidate.ProviderID())
		if candidate.OwnedByStaticNodePool() {
			s.Cluster.NodePoolState.MarkNodeClaimPendingDisruption(candidate.NodePool.Name, candidate.NodeClaim.Name)
		}
	}
	s.Queue.Lock()
	defer s.Queue.Unlock()
	for _, candidate := range command.Candidates {
		s.Queue.ProviderIDToCommand[candidate.ProviderID()] = command
	}
	c.resumed = append(c.resumed, command)
}

package disruption

import (
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/csi"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// BillingHold hides a node from consolidation until its paid period is nearly over.
type BillingHold struct {
	clock     clock.Clock
	client    client.Client
	stack     *core.Stack
	recorder  events.Recorder
	snapshots snapshot.Source
	hold      billing.Hold
	release   *QuotaRelease
	teardowns *fleet.TeardownTimes
	moves     moveCheck
	// released names the nodes that pending pods needed gone, when consolidation last had its candidates.
	released []string
	// nextRemoval is when the first of the held empty nodes is due, as of the last pass that saw any.
	nextRemoval time.Time
}

func NewBillingHold(
	clk clock.Clock, kubeClient client.Client, stack *core.Stack, recorder events.Recorder, snapshots snapshot.Source,
	hold billing.Hold, release *QuotaRelease, teardowns *fleet.TeardownTimes, moves rebalancing.MoveCheck,
) *BillingHold {
	return &BillingHold{
		clock: clk, client: kubeClient, stack: stack, recorder: recorder, snapshots: snapshots, hold: hold, release: release,
		teardowns: teardowns, moves: moveCheck{moves, recorder},
	}
}

// due is a filter. It returns each NodePool's due nodes with the most urgent first.
func (h *BillingHold) due(ctx context.Context, r round) ([]*coredisruption.Candidate, error) {
	if h.hold == 0 || len(r.candidates) == 0 {
		return r.candidates, nil
	}
	windows, err := h.windows(ctx, r.method.Reason(), r.candidates, r.snapshot)
	if err != nil {
		return nil, err
	}
	var due, held []*coredisruption.Candidate
	for _, c := range r.candidates {
		if window, isHeld := windows[c]; isHeld && !window.Open(h.clock.Now()) {
			held = append(held, c)
		} else {
			due = append(due, c)
		}
	}
	slices.SortStableFunc(due, func(a, b *coredisruption.Candidate) int { return windows[a].CompareUrgency(windows[b]) })

	due, notWorthMoving, err := h.moves.split(ctx, r, due)
	if err != nil {
		return nil, err
	}

	released := h.release.neededForPendingPods(ctx, slices.Concat(held, notWorthMoving))
	h.released = namesOf(released)
	for _, c := range held {
		if !slices.Contains(released, c) && !windows[c].WellUsed {
			h.recorder.Publish(heldForPaidTime(c.NodeClaim, windows[c]))
		}
	}
	eligible := slices.Concat(released, due)
	if r.method.Reason() == karpv1.DisruptionReasonEmpty {
		h.nextRemoval = firstOpening(held, windows)
		// Core would spend the budget on the most expensive nodes, and not on the most urgent.
		return withinBudgets(eligible, r.budgets), nil
	}
	return eligible, nil
}

func firstOpening(held []*coredisruption.Candidate, all rebalancing.Windows) (first time.Time) {
	for _, c := range held {
		if window := all[c]; !window.Blocked && (first.IsZero() || window.Opens.Before(first)) {
			first = window.Opens
		}
	}
	return first
}

// NextRemoval implements rebalancing.Schedule.
func (h *BillingHold) NextRemoval() time.Time { return h.nextRemoval }

// Windows implements rebalancing.Schedule.
func (h *BillingHold) Windows(ctx context.Context, candidates []*coredisruption.Candidate) (rebalancing.Windows, error) {
	if h.hold == 0 {
		return rebalancing.Windows{}, nil
	}
	current, err := h.snapshots(ctx)
	if err != nil {
		return nil, err
	}
	return h.windows(ctx, karpv1.DisruptionReasonUnderutilized, candidates, current)
}

// windows leaves out the nodes that are never held.
func (h *BillingHold) windows(
	ctx context.Context, reason karpv1.DisruptionReason, candidates []*coredisruption.Candidate, current *snapshot.Snapshot,
) (rebalancing.Windows, error) {
	byName := map[string]*coredisruption.Candidate{}
	byPool := map[string][]billing.Node{}
	for _, c := range candidates {
		from, holdable := nodepool.SettingsOf(c.NodePool).PaidFrom(c.NodeClaim)
		if !holdable {
			continue
		}
		node, err := h.billingNode(ctx, c, from)
		if err != nil {
			return nil, err
		}
		node.Successors = current.Check(protection.Price, c.Name()).SuccessorTime()
		byName[c.Name()] = c
		byPool[c.NodePool.Name] = append(byPool[c.NodePool.Name], node)
	}
	all := rebalancing.Windows{}
	now := h.clock.Now()
	for _, nodes := range byPool {
		for _, window := range h.hold.Period().Windows(nodes, h.paceOf(byName[nodes[0].Name].NodePool, reason), now) {
			all[byName[window.Name]] = window
			if !window.Open(now) {
				h.stack.ReconsiderAt(window.Opens)
			}
		}
	}
	return all, nil
}

// paceOf takes the boots from the NodePool's own nodes, because they depend on its plans and its user data.
func (h *BillingHold) paceOf(pool *karpv1.NodePool, reason karpv1.DisruptionReason) billing.Pool {
	pace := billing.Pool{Budget: nodepool.Budget(pool, reason), Observed: billing.Observed{Teardowns: h.teardowns.Latest()}}
	for node := range h.stack.Cluster.Nodes() {
		if node.NodeClaim == nil || node.Labels()[karpv1.NodePoolLabelKey] != pool.Name {
			continue
		}
		if took, known := nodeclaim.BootTime(node.NodeClaim); known {
			pace.Observed.Boots = append(pace.Observed.Boots, took)
		}
		if core.CountsForBudgets(node) {
			pace.Size++
		}
	}
	return pace
}

func (h *BillingHold) billingNode(ctx context.Context, c *coredisruption.Candidate, from time.Time) (billing.Node, error) {
	pods, err := c.Pods(ctx, h.client)
	if err != nil {
		return billing.Node{}, err
	}
	return billing.Node{
		Name:     c.Name(),
		PaidFrom: from,
		Grace:    h.drainOf(c.NodeClaim, pods).Length(),
		HasPods:  !c.IsEmpty(),
		WellUsed: isWellUsed(c),
	}, nil
}

func isWellUsed(c *coredisruption.Candidate) bool {
	return !c.IsEmpty() && billing.IsWellUsed(instancetype.Amounts(c.PodRequests()), instancetype.Amounts(c.Allocatable()))
}

func (h *BillingHold) drainOf(claim *karpv1.NodeClaim, pods []*corev1.Pod) (drain billing.Drain) {
	for _, pod := range pods {
		switch {
		case podspec.NeedsShutdown(pod):
			drain.NeedsShutdown = true
		case !podutils.IsWaitingEviction(pod, h.clock), csi.IsPluginPod(pod):
		case podutils.IsOwnedByDaemonSet(pod):
			drain.Daemons = max(drain.Daemons, podspec.GracePeriodOf(pod))
		default:
			drain.Others = max(drain.Others, podspec.GracePeriodOf(pod))
		}
	}
	if limit := claim.Spec.TerminationGracePeriod; limit != nil {
		drain.Limit = &limit.Duration
	}
	return drain
}

// isWorthMoving is a check. A move that makes room for pending pods need not save anything.
func (h *BillingHold) isWorthMoving(ctx context.Context, r round, command *coredisruption.Command) (bool, error) {
	if lo.Some(h.released, command.SourceNodeNames()) {
		return true, nil
	}
	return h.moves.allows(ctx, r, command)
}

// isInTime is a check. It refuses a replacement that would leave both servers billed for the next period.
func (h *BillingHold) isInTime(_ context.Context, r round, command *coredisruption.Command) (bool, error) {
	if h.hold == 0 || len(command.Replacements) == 0 {
		return true, nil
	}
	successors := r.snapshot.Check(protection.Price, command.SourceNodeNames()...).SuccessorTime()
	return !slices.ContainsFunc(command.Candidates, func(c *coredisruption.Candidate) bool {
		from, holdable := nodepool.SettingsOf(c.NodePool).PaidFrom(c.NodeClaim)
		return holdable && h.hold.Period().TooLateToReplace(billing.Node{PaidFrom: from, Successors: successors}, h.clock.Now())
	}), nil
}

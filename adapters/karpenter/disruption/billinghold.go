package disruption

import (
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// shutdownTime is what the kubelet gives the pods that a drain leaves, once its server is shut down.
const shutdownTime = 30 * time.Second

// billingHold hides a node from consolidation until its paid period is nearly over.
type billingHold struct {
	clock    clock.Clock
	client   client.Client
	cluster  *state.Cluster
	recorder events.Recorder
	// period is 0 if no node is held.
	period    billing.Period
	release   quotaRelease
	teardowns *fleet.TeardownTimes
}

type heldNodes map[*coredisruption.Candidate]billing.Window

// due is a filter.
func (h billingHold) due(ctx context.Context, r round) ([]*coredisruption.Candidate, error) {
	if h.period == 0 || len(r.candidates) == 0 {
		return r.candidates, nil
	}
	due, held, err := h.partition(ctx, r)
	if err != nil {
		return nil, err
	}
	released := h.release.neededForPendingPods(ctx, slices.Collect(maps.Keys(held)))
	for c, window := range held {
		if !slices.Contains(released, c) && !window.WellUsed {
			h.recorder.Publish(heldForPaidTime(c.NodeClaim, window))
		}
	}
	eligible := slices.Concat(released, due)
	if r.method.Reason() == karpv1.DisruptionReasonEmpty {
		// Core would spend the budget on the most expensive nodes, and not on the most urgent.
		return withinBudgets(eligible, r.budgets), nil
	}
	return eligible, nil
}

// partition returns each NodePool's due nodes with the most urgent first.
func (h billingHold) partition(ctx context.Context, r round) (due []*coredisruption.Candidate, _ heldNodes, _ error) {
	snapshot, err := r.snapshot()
	if err != nil {
		return nil, nil, err
	}
	for _, c := range r.candidates {
		if _, holdable := nodepool.SettingsOf(c.NodePool).PaidFrom(c.NodeClaim); !holdable {
			due = append(due, c)
		}
	}
	windows, err := h.windows(ctx, r.method.Reason(), r.candidates, snapshot)
	held := heldNodes{}
	for _, window := range windows {
		if window.Open(h.clock.Now()) {
			due = append(due, window.candidate)
		} else {
			held[window.candidate] = window.Window
		}
	}
	return due, held, err
}

type candidateWindow struct {
	billing.Window

	candidate *coredisruption.Candidate
}

// windows leaves out the nodes that are never held.
func (h billingHold) windows(
	ctx context.Context, reason karpv1.DisruptionReason, candidates []*coredisruption.Candidate, snapshot *snapshot.Snapshot,
) (windows []candidateWindow, _ error) {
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
		node.Successors = snapshot.Check(protection.Price, c.Name()).SuccessorTime()
		byName[c.Name()] = c
		byPool[c.NodePool.Name] = append(byPool[c.NodePool.Name], node)
	}
	now := h.clock.Now()
	sizes, _ := coredisruption.NodePoolStats(h.cluster, reason)
	for name, nodes := range byPool {
		pool := byName[nodes[0].Name].NodePool
		pace := billing.Pool{Size: sizes[name], BudgetAt: nodepool.Budget(pool, reason), Observed: h.observed(name)}
		for _, window := range h.period.Windows(nodes, pace, now) {
			windows = append(windows, candidateWindow{window, byName[window.Name]})
		}
	}
	return windows, nil
}

// observed takes the boots from the NodePool's own nodes, because they depend on its plans and its user data.
func (h billingHold) observed(pool string) (observed billing.Observed) {
	observed.Teardowns = h.teardowns.Latest()
	for node := range h.cluster.Nodes() {
		if node.NodeClaim == nil || node.Labels()[karpv1.NodePoolLabelKey] != pool {
			continue
		}
		if took, known := nodeclaim.BootTime(node.NodeClaim); known {
			observed.Boots = append(observed.Boots, took)
		}
	}
	return observed
}

func (h billingHold) billingNode(ctx context.Context, c *coredisruption.Candidate, from time.Time) (billing.Node, error) {
	pods, err := c.Pods(ctx, h.client)
	if err != nil {
		return billing.Node{}, err
	}
	return billing.Node{
		Name:     c.Name(),
		PaidFrom: from,
		Grace:    h.gracePeriod(c.NodeClaim, pods),
		HasPods:  !c.IsEmpty(),
		WellUsed: isWellUsed(c),
	}, nil
}

func isWellUsed(c *coredisruption.Candidate) bool {
	return !c.IsEmpty() && billing.IsWellUsed(cpuAndMemory(c.PodRequests()), cpuAndMemory(c.Allocatable()))
}

func cpuAndMemory(list corev1.ResourceList) capacity.Amounts {
	return capacity.Amounts{capacity.CPU: list.Cpu().MilliValue(), capacity.Memory: list.Memory().Value()}
}

// gracePeriod is the longest that the pods may take to stop. Core drains DaemonSet pods after the others, and the shutdown comes last.
func (h billingHold) gracePeriod(claim *karpv1.NodeClaim, pods []*corev1.Pod) time.Duration {
	var others, daemons, shutdown time.Duration
	for _, pod := range pods {
		switch {
		case podspec.NeedsShutdown(pod):
			shutdown = shutdownTime
		case !podutils.IsWaitingEviction(pod, h.clock):
		case podutils.IsOwnedByDaemonSet(pod):
			daemons = max(daemons, podspec.GracePeriodOf(pod))
		default:
			others = max(others, podspec.GracePeriodOf(pod))
		}
	}
	if limit := claim.Spec.TerminationGracePeriod; limit != nil {
		return min(others+daemons, limit.Duration) + shutdown
	}
	return others + daemons + shutdown
}

// isInTime is a check. It refuses a replacement that would leave both servers billed for the next period.
func (h billingHold) isInTime(_ context.Context, r round, command *coredisruption.Command) (bool, error) {
	if h.period == 0 || len(command.Replacements) == 0 {
		return true, nil
	}
	snapshot, err := r.snapshot()
	if err != nil {
		return false, err
	}
	successors := snapshot.Check(protection.Price, command.SourceNodeNames()...).SuccessorTime()
	return !slices.ContainsFunc(command.Candidates, func(c *coredisruption.Candidate) bool {
		from, holdable := nodepool.SettingsOf(c.NodePool).PaidFrom(c.NodeClaim)
		return holdable && h.period.TooLateToReplace(billing.Node{PaidFrom: from, Successors: successors}, h.clock.Now())
	}), nil
}

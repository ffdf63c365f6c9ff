package drain

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

const (
	// cacheDelay lets the cache show a pod that kube-scheduler bound before it saw the candidate's taint.
	cacheDelay = time.Second
	// maxCommandAge is half of the time after which core's queue gives a command up. Successors have their own deadline.
	maxCommandAge = 5 * time.Minute
)

// errNotYet makes core's queue ask again in a second.
var errNotYet = errors.New("waiting before the drain")

// DeleteCandidate is called once the command's replacements are initialized, and then every second until it succeeds.
// An unrecoverable error makes core give the command up, and remove its taints.
func (g *Gate) DeleteCandidate(ctx context.Context, command *coredisruption.Command, claim *karpv1.NodeClaim, remove func() error) error {
	var current karpv1.NodeClaim
	if err := g.client.Get(ctx, client.ObjectKeyFromObject(claim), &current); err != nil {
		return err
	}
	if command == nil || current.DeletionTimestamp != nil {
		return remove()
	}
	if err := g.check(ctx, command, &current); err != nil {
		return err
	}
	removal := nodeclaim.Removal{At: g.clock.Now(), Reason: reasonOf(command, &current)}
	if ProtectionReason(command.Reason()) == protection.Price {
		removal.SavingPerHour = g.savingOf(ctx, command).PerHour()
	}
	if err := nodeclaim.StoreRemoval(ctx, g.client, &current, removal); err != nil {
		return err
	}
	return remove()
}

// check decides for each empty node alone, and for the nodes of a move together. Core asks for all candidates at once.
func (g *Gate) check(ctx context.Context, command *coredisruption.Command, claim *karpv1.NodeClaim) error {
	if command.Reason() == karpv1.DisruptionReasonEmpty {
		return g.checkEmpty(ctx, command, claim.Status.NodeName)
	}
	_, err, _ := g.shared.Do(command.ID.String(), func() (any, error) { return command, g.checkMove(ctx, command) })
	return err
}

func (g *Gate) currentSnapshot(ctx context.Context, command *coredisruption.Command) (*snapshot.Snapshot, error) {
	if g.clock.Since(command.CreationTimestamp) < cacheDelay {
		return nil, errNotYet
	}
	return g.snapshot(ctx)
}

func (g *Gate) checkEmpty(ctx context.Context, command *coredisruption.Command, name string) error {
	snapshot, err := g.currentSnapshot(ctx, command)
	if err != nil {
		return err
	}
	if node := snapshot.Node(name); len(node.Pods) > 0 && !node.Unprotected {
		return giveUp("node " + name + " is no longer empty")
	}
	if blocker := snapshot.Check(protection.Price, name).Blocker; blocker.Blocks() {
		return giveUp(blocker.Message)
	}
	return nil
}

func (g *Gate) checkMove(ctx context.Context, command *coredisruption.Command) error {
	snapshot, err := g.currentSnapshot(ctx, command)
	if err != nil {
		return err
	}
	verdict := snapshot.Check(ProtectionReason(command.Reason()), command.SourceNodeNames()...)
	if verdict.Blocker.Blocks() {
		return giveUp(verdict.Blocker.Message)
	}
	if !verdict.Forced && slices.ContainsFunc(command.Replacements, func(r *coredisruption.Replacement) bool { return g.isAboutToOpen(ctx, r.Name) }) {
		return errNotYet
	}
	if earliest := g.clock.Now().Add(-maxCommandAge); command.CreationTimestamp.Before(earliest) && len(verdict.ToRelease)+len(verdict.Released) > 0 {
		command.CreationTimestamp = earliest
	}
	failure, err := g.awaitSuccessors(ctx, command, snapshot, verdict)
	if failure == "" || verdict.Forced {
		return err
	}
	return g.fail(ctx, command, failure)
}

// isAboutToOpen reports whether the drain waits for the end of a replacement's reservation. An evicted pod would go to any other node meanwhile.
func (g *Gate) isAboutToOpen(ctx context.Context, name string) bool {
	var claim karpv1.NodeClaim
	var node corev1.Node
	// An object that cannot be read holds nothing up.
	_ = g.client.Get(ctx, client.ObjectKey{Name: name}, &claim, client.UnsafeDisableDeepCopy)
	_ = g.client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node, client.UnsafeDisableDeepCopy)
	if !reservation.IsReserved(node.Labels) {
		return false
	}
	usableFor := g.clock.Since(nodeclaim.TrueSince(&claim, karpv1.ConditionTypeInitialized))
	return node.Labels[v1alpha2.LabelCordonedForDaemonSets] != "" || reservation.HoldOf(claim.Annotations).DelaysDrain(usableFor)
}

// backOffForPrice comes before the first release, so that it also applies after a crash. A node that is still there has seen its move fail.
func (g *Gate) backOffForPrice(ctx context.Context, command *coredisruption.Command) (err error) {
	if ProtectionReason(command.Reason()) != protection.Price {
		return nil
	}
	for _, c := range command.Candidates {
		err = errors.Join(err, nodeclaim.BackOffForPrice(ctx, g.client, c.NodeClaim, g.hold.Period(), g.clock.Now()))
	}
	return err
}

// fail backs the nodes off from now. The controller for released pods undoes the rest, once core has removed the taints.
func (g *Gate) fail(ctx context.Context, command *coredisruption.Command, failure string) error {
	err := g.backOffForPrice(ctx, command)
	for _, c := range command.Candidates {
		g.recorder.Publish(successorFailed(c.NodeClaim, failure))
		if ProtectionReason(command.Reason()) == protection.Replacement {
			next := nodeclaim.BackOff(c.NodeClaim, v1alpha2.AnnotationDriftBackOff).AfterFailedDrift(g.clock.Now())
			err = errors.Join(err, nodeclaim.StoreBackOff(ctx, g.client, c.NodeClaim, v1alpha2.AnnotationDriftBackOff, next))
		}
	}
	return errors.Join(err, giveUp(failure))
}

func giveUp(cause string) error {
	return coredisruption.NewUnrecoverableError(errors.New("the node stays, because " + cause))
}

// ProtectionReason says which rules of protection apply to one of core's reasons.
func ProtectionReason(reason karpv1.DisruptionReason) protection.Reason {
	switch reason {
	case karpv1.DisruptionReasonDrifted:
		return protection.Replacement
	case karpv1.DisruptionReasonUnhealthy:
		return protection.Repair
	default:
		return protection.Price
	}
}

func reasonOf(command *coredisruption.Command, claim *karpv1.NodeClaim) nodeclaim.RemovalReason {
	switch reason := command.Reason(); {
	case reason == karpv1.DisruptionReasonUnhealthy:
		return nodeclaim.ForRepair
	case reason == karpv1.DisruptionReasonEmpty:
		return nodeclaim.ForEmptiness
	case command.ConsolidationType() == rebalancing.ConsolidationType:
		return nodeclaim.ForRebalancing
	case reason == karpv1.DisruptionReasonUnderutilized:
		return nodeclaim.ForConsolidation
	case nodeclaim.DriftReason(claim) == drift.Expiring:
		return nodeclaim.ForExpiry
	case nodeclaim.DriftReason(claim) == drift.NoRoomForDaemonSet:
		return nodeclaim.ForDaemonSet
	}
	return nodeclaim.ForDrift
}

// savingOf takes the prices of the servers that were launched, which may not be those that were planned.
// The first step of a move counts the nodes of the later ones.
func (g *Gate) savingOf(ctx context.Context, command *coredisruption.Command) (saving pricing.Rate) {
	for _, c := range command.Candidates {
		saving += nodeclaim.Rate(c.NodeClaim)
	}
	var later []*karpv1.NodeClaim
	for _, replacement := range command.Replacements {
		var claim karpv1.NodeClaim
		_ = g.client.Get(ctx, client.ObjectKey{Name: replacement.Name}, &claim) // One that is gone costs nothing.
		saving -= nodeclaim.Rate(&claim)
		later = nodeclaim.LaterSteps(ctx, g.client, claim.Annotations)
	}
	return saving + lo.SumBy(later, nodeclaim.Rate)
}

package disruption

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// landing looks at where the pods of a command would end up. kube-scheduler decides that, and it knows nothing of the plan.
type landing struct {
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	planner       provisioning.Planner
	recorder      events.Recorder
}

// allows is a check. It reserves the replacements that are not reserved yet.
func (l landing) allows(ctx context.Context, r round, command *coredisruption.Command) (bool, error) {
	first := command.Candidates[0]
	if command.Reboot || first.OwnedByStaticNodePool() || !nodepool.SettingsOf(first.NodePool).PackForPrice {
		return true, nil
	}
	claims := claimsOf(command)
	if !slices.ContainsFunc(claims, hasPlannedPods) {
		if err := l.planner.Reserve(ctx, claims); err != nil {
			return false, fmt.Errorf("reserving replacements: %w", err)
		}
	}
	if r.reason() == protection.Repair || r.snapshot.Check(r.reason(), command.SourceNodeNames()...).Forced {
		return true, nil
	}
	risks, err := l.risksOf(ctx, command)
	if err != nil {
		return false, fmt.Errorf("checking where evicted pods would run: %w", err)
	}
	if blocker := risks.Blocker(r.reason()); blocker.Blocks() {
		for _, c := range command.Candidates {
			l.recorder.Publish(drain.Blocked(c.NodeClaim, r.reason(), blocker))
		}
		return false, nil
	}
	if risks.MayCrowd != "" {
		setHold(command, domain.BeforeDrain)
	}
	return true, nil
}

func claimsOf(command *coredisruption.Command) []*corescheduling.NodeClaim {
	return lo.Map(command.Replacements, func(r *coredisruption.Replacement, _ int) *corescheduling.NodeClaim { return r.NodeClaim })
}

func hasPlannedPods(claim *corescheduling.NodeClaim) bool {
	return claim.Annotations[v1alpha2.AnnotationPlannedPods] != ""
}

func isReserved(claim *corescheduling.NodeClaim) bool {
	return reservation.IsReserved(claim.Labels)
}

func setHold(command *coredisruption.Command, hold domain.Hold) {
	for _, claim := range lo.Filter(claimsOf(command), func(claim *corescheduling.NodeClaim, _ int) bool { return isReserved(claim) }) {
		core.Annotate(claim, v1alpha2.AnnotationReservationHold, string(hold))
	}
}

func (l landing) risksOf(ctx context.Context, command *coredisruption.Command) (risks protection.Landing, _ error) {
	leaving, err := nodeutils.ReschedulablePods(ctx, l.stack.Client, command.SourceNodeNames()...)
	if err != nil {
		return risks, err
	}
	m := move{client: l.stack.Client, command: command, leaving: leaving, staying: l.stayingNodes(command)}
	risks.MayPart, err = m.mayPart(ctx)
	if err != nil {
		return risks, err
	}
	risks.Crowds, risks.MayCrowd, err = m.crowding(ctx)
	if err != nil {
		return risks, err
	}
	for _, claim := range claimsOf(command) {
		risks.IsUnreserved = risks.IsUnreserved || !isReserved(claim)
		risks.NeedsPlacement = risks.NeedsPlacement || isReserved(claim) && reservation.HoldOf(claim.Annotations) == domain.Always
	}
	risks.Backlog, err = l.backlogFor(ctx, claimsOf(command))
	return risks, err
}

// backlogFor names a pod that could take one of the replacements. Away from a limit, a pod that gets no node cannot run there either.
func (l landing) backlogFor(ctx context.Context, claims []*corescheduling.NodeClaim) (string, error) {
	unschedulable, err := l.stack.UnschedulablePods(ctx)
	if err != nil {
		return "", err
	}
	for _, claim := range claims {
		pod, found := lo.Find(unschedulable, func(pod *corev1.Pod) bool { return couldTake(pod, claim) })
		if !found {
			continue
		}
		pressure, err := l.instanceTypes.Pressure(ctx, l.stack, claim.NodePoolName, claim.InstanceTypeOptions[0].Name)
		if err != nil || pressure != domain.HasHeadroom {
			return nameOf(pod), err
		}
	}
	return "", nil
}

func couldTake(pod *corev1.Pod, claim *corescheduling.NodeClaim) bool {
	_, isRepelled := podspec.UntoleratedTaint(pod, claim.Spec.Taints)
	isSelected := claim.Requirements.IsCompatible(scheduling.NewStrictPodRequirements(pod), scheduling.AllowUndefinedWellKnownLabels)
	return !isRepelled && isSelected && resources.Fits(resources.RequestsForPods(pod), claim.InstanceTypeOptions[0].Allocatable())
}

func nameOf(pod *corev1.Pod) string { return client.ObjectKeyFromObject(pod).String() }

package disruption

import (
	"context"
	"fmt"
	"strings"

	"github.com/samber/lo"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// protector applies the rules of package protection before a command starts. Package drain applies them again before its drain.
type protector struct {
	clock    clock.Clock
	client   client.Client
	recorder events.Recorder
	// ignoresDelays is set in a preview.
	ignoresDelays bool
}

// allowsCandidate is a filter. A reboot keeps the server's disk, so only a stop prevents it.
func (p protector) allowsCandidate(_ context.Context, r round, c *coredisruption.Candidate) bool {
	if r.reason() == protection.Repair && c.RepairPolicyResult.Action == cloudprovider.RebootNode {
		_, isStopped := nodeclaim.StopOf(c.NodeClaim)
		return !isStopped
	}
	verdict := r.snapshot.Check(r.reason(), c.Name())
	blocker := verdict.Keeps()
	if p.ignoresDelays {
		blocker = verdict.Blocker
	}
	if blocker.Cause == protection.MissingRight {
		p.recorder.Publish(drain.CannotStartSuccessors(c.NodePool,
			"the controller may not list Deployments, ReplicaSets, StatefulSets, Services and ResourceQuotas; apply this version's RBAC, and restart it"))
	}
	// Nobody expects a well-used node to be removed for price.
	if blocker.Blocks() && (r.reason() != protection.Price || !isWellUsed(c)) {
		p.recorder.Publish(drain.Blocked(c.NodeClaim, r.reason(), blocker))
	}
	return !blocker.Blocks()
}

// isNotForcedEarly is a filter for drift. Core lets a terminationGracePeriod override PodDisruptionBudgets and do-not-disrupt for any drift.
// Nobody has asked for that ahead of expireAfter, or for a DaemonSet.
func (p protector) isNotForcedEarly(ctx context.Context, _ round, c *coredisruption.Candidate) bool {
	claim := c.NodeClaim
	if claim.Spec.TerminationGracePeriod == nil || nodeclaim.DriftReason(claim).MayForce() || nodeclaim.IsExpired(claim, p.clock.Now()) {
		return true
	}
	limits, err := pdb.NewLimits(ctx, p.client)
	if err == nil {
		_, err = c.ValidatePodsDisruptable(ctx, p.client, limits, p.clock, p.recorder)
	}
	if state.IgnorePodBlockEvictionError(err) != nil {
		log.FromContext(ctx).Error(err, "failed checking what blocks a drifted node, will retry", "Node", c.Name())
	}
	return err == nil
}

// allowsCommand is a check. Nodes that may each leave can together hold a workload's last pods, and a pod may have arrived since the filter.
func (p protector) allowsCommand(_ context.Context, r round, command *coredisruption.Command) (bool, error) {
	return !r.snapshot.Check(r.reason(), command.SourceNodeNames()...).Blocker.Blocks(), nil
}

// canStartSuccessors is a check. It tries the release of one pod of each workload, before any server is bought.
func (p protector) canStartSuccessors(ctx context.Context, r round, command *coredisruption.Command) (bool, error) {
	verdict := r.snapshot.Check(r.reason(), command.SourceNodeNames()...)
	for _, pod := range lo.UniqBy(verdict.ToRelease, func(pod *protection.Pod) *protection.Workload { return pod.Workload }) {
		switch err := drain.TryRelease(ctx, p.client, r.snapshot.Source(pod), p.clock.Now()); {
		case drain.IsRefusal(err):
			p.recorder.Publish(drain.CannotStartSuccessors(command.Candidates[0].NodePool, fmt.Sprintf(
				"the controller may not take a label off pod %s (%s); it needs the right to patch pods, which the chart value podPlacement.enabled gives, "+
					"and no admission policy may refuse the patch", pod.Name, refusalOf(err))))
			return verdict.Forced, nil
		case err != nil:
			// An error would keep the methods that come next from running.
			log.FromContext(ctx).Error(err, "failed checking whether a pod can get a successor, will retry", "Pod", pod.Name)
			return false, nil
		}
	}
	return true, nil
}

func refusalOf(err error) string {
	if strings.Contains(err.Error(), "cannot patch resource") {
		return "RBAC refuses it"
	}
	return err.Error()
}

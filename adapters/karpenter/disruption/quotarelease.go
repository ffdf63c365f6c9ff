package disruption

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/diagnostics"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// releaseTimeout bounds the search, because all disruption waits for it.
const releaseTimeout = 10 * time.Second

// quotaRelease ends the billing hold of nodes whose quota a pending pod needs.
type quotaRelease struct {
	clock         clock.Clock
	client        client.Client
	cluster       *state.Cluster
	provisioner   *coreprovisioning.Provisioner
	recorder      events.Recorder
	instanceTypes *instancetype.Provider
}

// neededForPendingPods returns the held nodes whose quota, or whose share of a NodePool's
// limits, would let core schedule a pod that it cannot schedule now. Core's scheduler decides.
func (r quotaRelease) neededForPendingPods(ctx context.Context, held []*coredisruption.Candidate) []*coredisruption.Candidate {
	// The pods that a wasted node was bought for would only get another like it.
	held = slices.DeleteFunc(held, func(c *coredisruption.Candidate) bool {
		bought, found := purchase.Of(c.NodeClaim)
		return found && r.instanceTypes.Breaker.HasCounted(bought)
	})
	if len(held) == 0 {
		return nil
	}
	needed, err := r.search(instancetype.WithSpendingRules(ctx), held)
	if err != nil {
		log.FromContext(ctx).Error(err, "failed checking whether pending pods need the quota of held nodes, will retry")
	}
	return needed
}

// search returns, with an error, the nodes that it has already shown to be needed.
func (r quotaRelease) search(ctx context.Context, held []*coredisruption.Candidate) ([]*coredisruption.Candidate, error) {
	if pods, err := diagnostics.UnschedulablePods(ctx, r.client, r.cluster); err != nil || len(pods) == 0 {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	needed := slices.SortedFunc(slices.Values(held), func(a, b *coredisruption.Candidate) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Name(), b.Name()))
	})
	fewest, err := r.unschedulableWithout(ctx, needed)
	if err != nil {
		return nil, err
	}
	if now, err := r.unschedulableWithout(ctx, nil); err != nil || fewest >= now {
		return nil, err
	}
	// Keep holding each node that makes no difference, the most expensive first.
	for i := len(needed) - 1; i >= 0; i-- {
		rest := slices.Delete(slices.Clone(needed), i, i+1)
		switch unschedulable, err := r.unschedulableWithout(ctx, rest); {
		case err != nil:
			return needed[i+1:], err
		case unschedulable <= fewest:
			needed = rest
		}
	}
	return needed, nil
}

// unschedulableWithout counts the pods that would have no node once these nodes, and all that are terminating, are gone.
func (r quotaRelease) unschedulableWithout(ctx context.Context, gone []*coredisruption.Candidate) (int, error) {
	freed, err := r.freedQuota(ctx, gone)
	if err != nil {
		return 0, err
	}
	ctx = instancetype.WithFreedQuota(ctx, freed)
	results, err := coredisruption.SimulateScheduling(ctx, r.client, r.cluster, r.provisioner, r.clock, r.recorder, nil, coredisruption.SimulationOptions{}, gone...)
	if err != nil {
		return 0, err
	}
	// Core plans each node as if the others used no quota, and knows nothing of the cluster's node cap.
	freeNodes := cmp.Or(r.instanceTypes.MaxNodes(), math.MaxInt32) + len(gone)
	for node := range r.cluster.Nodes() {
		if !node.MarkedForDeletion() {
			freeNodes--
		}
	}
	unschedulable := len(results.PodErrors)
	room := r.instanceTypes.Availability(ctx).Quota
	for _, planned := range results.NewNodeClaims {
		claim := planned.ToNodeClaim()
		claim.Labels[corev1.LabelInstanceTypeStable] = planned.InstanceTypeOptions.OrderByPrice(planned.Requirements)[0].Name
		need, err := r.quotaOf(ctx, claim)
		if err != nil {
			return 0, err
		}
		if _, lacking := room.Lacks(need); lacking || freeNodes <= 0 {
			unschedulable += len(planned.Pods)
		} else {
			freeNodes--
			room = room.Taking(need)
		}
	}
	return unschedulable, nil
}

func (r quotaRelease) freedQuota(ctx context.Context, gone []*coredisruption.Candidate) (freed quota.Amounts, _ error) {
	nodes := r.cluster.DeepCopyNodes().Deleting()
	for _, c := range gone {
		nodes = append(nodes, c.StateNode)
	}
	for _, node := range nodes {
		if node.NodeClaim == nil {
			continue
		}
		// A stopped server keeps its quota until it is deleted.
		if _, isStopped := nodeclaim.StopOf(node.NodeClaim); isStopped && node.NodeClaim.DeletionTimestamp == nil {
			continue
		}
		need, err := r.quotaOf(ctx, node.NodeClaim)
		if err != nil {
			return nil, err
		}
		freed = freed.Plus(need)
	}
	return freed, nil
}

// quotaOf is what a NodeClaim's server uses.
func (r quotaRelease) quotaOf(ctx context.Context, claim *karpv1.NodeClaim) (quota.Amounts, error) {
	resolved, err := r.instanceTypes.ForNodeClaim(ctx, claim)
	if err != nil {
		return nil, err
	}
	return resolved.Set.Offer(kube.PlanOf(claim.Labels)).Need, nil
}

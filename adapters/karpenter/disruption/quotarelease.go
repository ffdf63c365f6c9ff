package disruption

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
)

const (
	// releaseTimeout bounds the search, because all disruption waits for it.
	releaseTimeout = 10 * time.Second
	// answerMaxAge bounds how long a change of quota goes unnoticed. Any other change starts a new search at once.
	answerMaxAge = 30 * time.Second
)

// QuotaRelease ends the billing hold of nodes whose quota a pending pod needs.
type QuotaRelease struct {
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	purchases     *purchase.Tracker
	explainer     *explain.Explainer
	// answers holds the names of the nodes that recent searches have found.
	answers *expiring.Expiring
}

func NewQuotaRelease(
	clk clock.Clock, stack *core.Stack, instanceTypes *instancetype.Provider, purchases *purchase.Tracker,
	explainer *explain.Explainer,
) *QuotaRelease {
	return &QuotaRelease{stack, instanceTypes, purchases, explainer, expiring.NewExpiringWithClock(clk)}
}

// neededForPendingPods returns the held nodes whose quota, or whose share of a NodePool's limits or of the node cap,
// would let core schedule a pod that it cannot schedule now.
func (r *QuotaRelease) neededForPendingPods(ctx context.Context, held []*coredisruption.Candidate) []*coredisruption.Candidate {
	// The pods that a wasted node was bought for would only get another like it.
	held = slices.DeleteFunc(slices.Clone(held), func(c *coredisruption.Candidate) bool { return r.purchases.WasWasted(c.NodeClaim) })
	if len(held) == 0 {
		return nil
	}
	slices.SortFunc(held, func(a, b *coredisruption.Candidate) int {
		return cmp.Or(cmp.Compare(a.Price, b.Price), cmp.Compare(a.Name(), b.Name()))
	})
	needed, err := r.search(ctx, held)
	if err != nil {
		log.FromContext(ctx).Error(err, "failed checking whether pending pods need the quota of held nodes, will retry")
	}
	return needed
}

// search runs core's scheduler for the whole cluster, several times. So it does that only if it can help, and keeps the answer.
func (r *QuotaRelease) search(ctx context.Context, held []*coredisruption.Candidate) ([]*coredisruption.Candidate, error) {
	waiting, err := r.podsThatNeedHeadroom(ctx)
	if err != nil || len(waiting) == 0 {
		return nil, err
	}
	question := fmt.Sprint(r.stack.Cluster.ConsolidationState(), waiting, namesOf(held))
	if answer, known := r.answers.Get(question); known {
		return slices.DeleteFunc(held, func(c *coredisruption.Candidate) bool { return !slices.Contains(answer.([]string), c.Name()) }), nil
	}
	ctx, cancel := context.WithTimeout(ctx, releaseTimeout)
	defer cancel()
	needed, err := billing.FewestToRelease(held, func(gone []*coredisruption.Candidate) (int, error) {
		return r.unschedulableWithout(ctx, gone)
	})
	r.answers.Set(question, namesOf(needed), answerMaxAge)
	return needed, err
}

func namesOf(candidates []*coredisruption.Candidate) []string {
	return coredisruption.Command{Candidates: candidates}.SourceNodeNames()
}

func (r *QuotaRelease) podsThatNeedHeadroom(ctx context.Context) (waiting []types.UID, _ error) {
	pods, err := r.stack.UnschedulablePods(ctx)
	if err != nil {
		return nil, err
	}
	for _, alike := range explain.ByKind(pods) {
		verdicts, err := r.explainer.Explain(core.WithView(ctx, core.View{SpendLimits: true}), alike[0])
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(verdicts, func(v explain.Verdict) bool { return v.NeedsHeadroom }) {
			waiting = append(waiting, alike[0].UID)
		}
	}
	return waiting, nil
}

// unschedulableWithout counts the pods that would have no node once these nodes, and all that are terminating, are gone.
func (r *QuotaRelease) unschedulableWithout(ctx context.Context, gone []*coredisruption.Candidate) (int, error) {
	view, err := r.viewWithout(ctx, gone)
	if err != nil {
		return 0, err
	}
	ctx = core.WithView(ctx, view)
	results, err := r.stack.SimulateProvisioning(ctx, gone)
	if err != nil {
		return 0, err
	}
	// Core plans each node as if the others used no quota, and knows nothing of the cluster's node cap.
	headroom := r.instanceTypes.AccountHeadroom(ctx, r.stack.NodeCount())
	unschedulable := len(results.PodErrors)
	for _, planned := range results.NewNodeClaims {
		claim := planned.ToNodeClaim()
		claim.Labels[corev1.LabelInstanceTypeStable] = planned.InstanceTypeOptions.OrderByPrice(planned.Requirements)[0].Name
		need, err := r.instanceTypes.QuotaOf(ctx, claim)
		if err != nil {
			return 0, err
		}
		if _, lacking := headroom.Lacks(packing.Usage{Quota: need}); lacking {
			unschedulable += len(planned.Pods)
		} else {
			headroom.Take(packing.Usage{Quota: need})
		}
	}
	return unschedulable, nil
}

func (r *QuotaRelease) viewWithout(ctx context.Context, gone []*coredisruption.Candidate) (core.View, error) {
	nodes := r.stack.Cluster.DeepCopyNodes().Deleting()
	for _, c := range gone {
		nodes = append(nodes, c.StateNode)
	}
	view := core.View{SpendLimits: true, FreedNodes: len(nodes)}
	for _, node := range nodes {
		if node.NodeClaim == nil {
			continue
		}
		// A stopped server keeps its quota until it is deleted.
		if _, isStopped := nodeclaim.StopOf(node.NodeClaim); isStopped && node.NodeClaim.DeletionTimestamp == nil {
			continue
		}
		need, err := r.instanceTypes.QuotaOf(ctx, node.NodeClaim)
		if err != nil {
			return core.View{}, err
		}
		view.FreedQuota = view.FreedQuota.Plus(need)
	}
	return view, nil
}

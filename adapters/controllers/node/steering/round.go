package steering

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/steering"
)

// round is the cluster as one check finds it. Most checks of most clusters need none of the lazy reads.
type round struct {
	*Controller

	// nodes holds Karpenter's own. The maps are keyed by the name of a Node, and of a NodePool.
	nodes  []*corev1.Node
	claims map[string]*karpv1.NodeClaim
	// poolLoads leaves out the NodePools to which the rules do not apply.
	poolLoads map[string]poolload.Load
	// steers is set if some NodePool's load changes, and nobody else uses soft taints. Ours would outweigh theirs.
	steers bool

	withPreferences, starved func() ([]*corev1.Pod, error)
	daemons                  func() (core.DaemonSetPods, error)
}

func (c *Controller) newRound(ctx context.Context) (*round, error) {
	nodes, nodesErr := kube.ListNodes(ctx, c.client)
	claims, claimsErr := kube.ListNodeClaims(ctx, c.client)
	pools, poolsErr := kube.ListNodePools(ctx, c.client)
	if err := errors.Join(nodesErr, claimsErr, poolsErr); err != nil {
		return nil, err
	}
	r := &round{
		Controller: c, poolLoads: map[string]poolload.Load{},
		claims:  lo.KeyBy(claims, func(claim *karpv1.NodeClaim) string { return claim.Status.NodeName }),
		daemons: sync.OnceValues(func() (core.DaemonSetPods, error) { return c.stack.DaemonSetPods(ctx) }),
	}
	r.withPreferences = sync.OnceValues(func() ([]*corev1.Pod, error) { return r.podsWithPreferences(ctx) })
	r.starved = sync.OnceValues(func() ([]*corev1.Pod, error) { return r.starvedPods(ctx) })
	r.nodes = lo.Filter(nodes, func(node *corev1.Node, _ int) bool { return r.claims[node.Name] != nil })
	for _, pool := range pools {
		if current, applies := c.loads.Of(ctx, pool); applies {
			r.poolLoads[pool.Name] = current
			r.steers = r.steers || current.IsChanging()
		}
	}
	r.steers = r.steers && !slices.ContainsFunc(nodes, kube.HasOthersSoftTaint)
	return r, nil
}

// podsWithPreferences returns one of each shape. It leaves out the add-ons that run on a node group, which every cluster has.
func (r *round) podsWithPreferences(ctx context.Context) ([]*corev1.Pod, error) {
	pods, err := kube.ListPods(ctx, r.client)
	return lo.UniqBy(slices.DeleteFunc(pods, func(pod *corev1.Pod) bool {
		isAddon := pod.Namespace == metav1.NamespaceSystem && pod.Spec.NodeName != "" && r.claims[pod.Spec.NodeName] == nil
		return !topology.HasPreferences(pod) || !podutils.IsActive(pod) || isAddon || podspec.IsPerNode(pod)
	}), reservation.ShapeOf), err
}

// starvedPods returns the pending pods for which no node can be launched, and those that have waited for too long.
func (r *round) starvedPods(ctx context.Context) ([]*corev1.Pod, error) {
	unschedulable, err := r.stack.UnschedulablePods(ctx)
	pending, listErr := kube.ListPods(ctx, r.client, kube.OnNode(""))
	late := slices.DeleteFunc(pending, func(pod *corev1.Pod) bool {
		return !podutils.IsProvisionable(pod) || r.clock.Since(pod.CreationTimestamp.Time) < domain.MaxWait
	})
	return append(unschedulable, late...), errors.Join(err, listErr)
}

// managedNode is a Node with its NodeClaim and the pods that have not ended.
type managedNode struct {
	*corev1.Node

	claim           *karpv1.NodeClaim
	daemons, others []*corev1.Pod
}

func (r *round) marksOf(ctx context.Context, source *corev1.Node) (wanted marks, err error) {
	node := managedNode{Node: source, claim: r.claims[source.Name]}
	mayBeRestricted := r.mayBeRestricted(node)
	if !mayBeRestricted && !r.steers || node.Labels[karpv1.NodeInitializedLabelKey] != "true" {
		return wanted, nil
	}
	pods, err := kube.ListPods(ctx, r.client, kube.OnNode(node.Name))
	if err != nil {
		return wanted, err
	}
	active := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podutils.IsActive(pod) })
	node.daemons, node.others = lo.FilterReject(active, func(pod *corev1.Pod, _ int) bool { return podspec.IsPerNode(pod) })
	if r.steers {
		wanted.level, err = r.levelOf(node)
	}
	wanted.mayBeRestricted = mayBeRestricted && !node.isUsedByMovablePods(r.clock.Now())
	if err == nil && wanted.mayBeRestricted {
		wanted.isRestricted, err = r.needsRestriction(node)
	}
	return wanted, err
}

func (n managedNode) isUsedByMovablePods(now time.Time) bool {
	movable := lo.Reject(n.others, func(pod *corev1.Pod, _ int) bool { return snapshot.IsUnmovable(pod, now) })
	return domain.StaysAnyway(instancetype.Amounts(resources.RequestsForPods(movable...)), instancetype.Amounts(n.Status.Allocatable))
}

// hasRoomFor counts the room of the pods that this one may preempt.
func (n managedNode) hasRoomFor(pod *corev1.Pod) bool {
	preempts := ptr.Deref(pod.Spec.PreemptionPolicy, corev1.PreemptLowerPriority) == corev1.PreemptLowerPriority
	staying := lo.Reject(n.others, func(other *corev1.Pod, _ int) bool {
		return preempts && corev1helpers.PodPriority(other) < corev1helpers.PodPriority(pod)
	})
	free := resources.Subtract(n.Status.Allocatable, resources.RequestsForPods(slices.Concat(n.daemons, staying)...))
	return podspec.FitsOn(pod, n.Labels, n.claim.Spec.Taints, free)
}

func (n managedNode) pool() string { return n.claim.Labels[karpv1.NodePoolLabelKey] }

func (r *round) levelOf(node managedNode) (domain.Level, error) {
	withPreferences, err := r.withPreferences()
	described := domain.Node{
		IsLeaving: kube.HasTaint(node.Node, kube.LeavingTaint),
		MayBePreferred: slices.ContainsFunc(withPreferences, func(pod *corev1.Pod) bool {
			return podspec.FitsOn(pod, node.Labels, node.claim.Spec.Taints, node.Status.Allocatable)
		}),
	}
	if current := r.poolLoads[node.pool()]; current.IsChanging() {
		plan := poolload.PlanOf(node.claim, node.Status.Allocatable, resources.RequestsForPods(node.daemons...))
		described.IsSteered = true
		described.WorthShare = current.Worth.Share(poolload.RequestsOf(node.others...), plan.Price)
		described.IsExpensive = current.Worth.IsExpensive(plan)
		described.IsPinned = snapshot.AnyUnmovable(node.others, r.clock.Now())
	}
	return described.Level(), err
}

func (r *round) mayBeRestricted(node managedNode) bool {
	return r.poolLoads[node.pool()].RestrictsExpensive && reservation.ExpensivePlan(node.Labels, node.Annotations) != ""
}

func (r *round) needsRestriction(node managedNode) (bool, error) {
	daemons, daemonsErr := r.daemons()
	starved, starvedErr := r.starved()
	blocked := daemons.OfNode(node.Labels, node.claim.Spec.Taints).BlockedBy(reservation.Taint(node.Annotations[v1alpha2.AnnotationExpensivePlan]))
	described := domain.ExpensiveNode{
		IsRestricted:      reservation.IsRestricted(node.Node),
		LacksDaemonSetPod: blocked.AnyMissingFrom(node.daemons),
		IsNeeded:          slices.ContainsFunc(starved, node.hasRoomFor),
		AwaitsPods:        len(node.others) == 0 && r.stack.Cluster.IsNodeNominated(node.claim.Status.ProviderID),
	}
	return described.NeedsRestriction(), errors.Join(daemonsErr, starvedErr)
}

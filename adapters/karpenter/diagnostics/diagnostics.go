// Package diagnostics finds what, on UpCloud's side, keeps a pod from getting a node.
package diagnostics

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// Diagnoser diagnoses pending pods.
type Diagnoser struct {
	Client        client.Reader
	InstanceTypes *instancetype.Provider
	Pauses        *launch.Pauses
	Quota         *catalog.Quota
}

// Obstacle says why no NodePool can launch a node for the pod, if the cause is quota,
// capacity, a pause, a spend limit, a taint of the NodeClass or a rule on GPU plans. Otherwise it is the zero value.
func (d Diagnoser) Obstacle(ctx context.Context, pod *corev1.Pod) (offer.Obstacle, error) {
	if pause := purchase.PauseOf(d.InstanceTypes.Breaker, pod); pause.Reason != "" {
		return pause, nil
	}
	ctx = instancetype.WithSpendingRules(ctx)
	pools, err := nodepool.ListDynamic(ctx, d.Client)
	if err != nil {
		return offer.Obstacle{}, err
	}
	var first offer.Obstacle
	anyGPUPlan := false
	for _, pool := range pools {
		set, err := d.InstanceTypes.ForNodePool(ctx, pool)
		if err != nil {
			return offer.Obstacle{}, err
		}
		anyGPUPlan = anyGPUPlan || slices.ContainsFunc(set.Entries, func(entry *instancetype.Entry) bool { return entry.Plan.HasGPU() })
		obstacle, canLaunch, err := d.checkNodePool(ctx, pool, set, pod)
		if err != nil || canLaunch {
			return offer.Obstacle{}, err
		}
		first = cmp.Or(first, obstacle)
	}
	if !anyGPUPlan && !resources.IsZero(resources.RequestsForPods(pod)[instancetype.GPU]) {
		return offer.Obstacle{Reason: "NoGPUNodePool", Message: fmt.Sprintf(
			"it requests %s, but GPU plans are offered only to a NodePool that asks for them, and none does; add one that requires %s In [GPU]",
			instancetype.GPU, v1alpha2.LabelFamily)}, nil
	}
	return first, nil
}

// checkNodePool returns no obstacle, and false, for a NodePool that has no plan for the pod at all.
func (d Diagnoser) checkNodePool(ctx context.Context, pool *karpv1.NodePool, set *instancetype.Set, pod *corev1.Pod) (_ offer.Obstacle, canLaunch bool, _ error) {
	constraints := nodepool.ConstraintsOf(pool)
	if !constraints.Accepts(pod) {
		return offer.Obstacle{}, false, nil
	}
	class, err := d.InstanceTypes.NodeClass(ctx, pool.Spec.Template.Spec.NodeClassRef)
	if err != nil {
		return offer.Obstacle{}, false, err
	}
	if obstacle := mismatchOf(pool, class, set, pod); obstacle.Reason != "" {
		return obstacle, false, nil
	}
	daemons, err := constraints.DaemonSetRequests(ctx, d.Client)
	if err != nil {
		return offer.Obstacle{}, false, err
	}
	needed := resources.Merge(resources.RequestsForPods(pod), daemons)
	selector := scheduling.NewStrictPodRequirements(pod)
	obstacle, available := set.Obstacle(d.InstanceTypes.AvailabilityIn(ctx, pool, set), func(entry *instancetype.Entry) bool {
		return resources.Fits(needed, entry.InstanceType.Allocatable()) && entry.InstanceType.Requirements.Intersects(selector) == nil
	})
	if !available {
		return obstacle, false, nil
	}
	pause, paused := d.Pauses.Active(nodeclass.Version(class))
	if credit := d.Quota.CreditCents(); credit != nil && pause.Cause == backoff.Of(fault.OutOfCredit) {
		pause.Message += fmt.Sprintf(" (its balance is %s %s)", pricing.Total(*credit/100), set.Inputs.Prices.Currency)
	}
	return offer.Obstacle{Reason: pause.Cause, Message: pause.Message}, !paused, nil
}

// mismatchOf finds what keeps the pod from a NodePool whose own taints and requirements accept it.
func mismatchOf(pool *karpv1.NodePool, class *v1alpha2.UpCloudNodeClass, set *instancetype.Set, pod *corev1.Pod) offer.Obstacle {
	for _, taint := range nodeclass.TaintsMissingFrom(pool, class) {
		if (scheduling.Taints{taint}).ToleratesPod(pod) != nil {
			return offer.Obstacle{Reason: "NodeClassTaint", Message: fmt.Sprintf(
				"it does not tolerate the taint %s, which UpCloudNodeClass %s gives the nodes of NodePool %s; tolerate it, remove it or, if something removes it at start-up, add it to the NodePool's startupTaints",
				taint.ToString(), class.Name, pool.Name)}
		}
	}
	if set.IsSpotOnly && !instancetype.AsksForGPU(pod) {
		return instancetype.SpotIsGPUOnly(pool.Name)
	}
	return offer.Obstacle{}
}

// IsUnschedulable reports whether core has tried to find a node for the pod, and has failed.
func IsUnschedulable(cluster *state.Cluster, pod *corev1.Pod) bool {
	key := client.ObjectKeyFromObject(pod)
	return !cluster.PodSchedulingDecisionTime(key).IsZero() && cluster.PodSchedulingSuccessTime(key).IsZero()
}

// UnschedulablePods returns the pending pods for which that is true, in a stable order.
func UnschedulablePods(ctx context.Context, kubeClient client.Client, cluster *state.Cluster) ([]*corev1.Pod, error) {
	pending, err := nodeutils.GetProvisionablePods(ctx, kubeClient)
	slices.SortFunc(pending, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return slices.DeleteFunc(pending, func(pod *corev1.Pod) bool { return !IsUnschedulable(cluster, pod) }), err
}

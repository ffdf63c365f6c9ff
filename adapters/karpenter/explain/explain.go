// Package explain says why a pod has no node, with a cause and a fix. Events and the commands all use it.
package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
)

// Stage is how far a pod gets in a NodePool. The cause at the latest stage is the one to remove.
type Stage int

// The stages.
const (
	Static Stage = iota
	Mismatched
	TooSmall
	Blocked
	Launchable
)

// Verdict is what one NodePool would do for a pod.
type Verdict struct {
	advice.Problem
	// Pool is empty for a cause that applies in every NodePool.
	Pool  string
	Stage Stage
	// Reason is that of an event. It is empty if core's own event names the cause.
	Reason backoff.Cause
	// NeedsHeadroom is set if the removal of other nodes could give the pod one.
	NeedsHeadroom bool
}

// Verdicts has the latest stage first.
type Verdicts []Verdict

// ForEvent returns the first verdict that has a reason, unless some NodePool can launch a node.
func (all Verdicts) ForEvent() (_ Verdict, found bool) {
	i := slices.IndexFunc(all, func(v Verdict) bool { return v.Reason != "" })
	if i < 0 || all[0].Stage == Launchable {
		return Verdict{}, false
	}
	return all[i], true
}

// Explainer counts DaemonSets, limits and quota as the planner does. Spend limits count if the context's View has them.
type Explainer struct {
	client        client.Reader
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	purchases     *purchase.Tracker
	pauses        *launch.Pauses
	catalog       *catalog.Catalog
}

func NewExplainer(
	kubeClient client.Reader, stack *core.Stack, instanceTypes *instancetype.Provider, purchases *purchase.Tracker,
	pauses *launch.Pauses, known *catalog.Catalog,
) *Explainer {
	return &Explainer{kubeClient, stack, instanceTypes, purchases, pauses, known}
}

// Explain returns a verdict for each NodePool, or one for them all.
func (e *Explainer) Explain(ctx context.Context, pod *corev1.Pod) (all Verdicts, _ error) {
	if pause := e.purchases.PauseOf(pod); pause.Reason != "" {
		return Verdicts{blockedBy(pause)}, nil
	}
	if NeedsAnotherZone(ctx, e.client, pod) {
		return Verdicts{{Stage: Mismatched, Problem: OneZone}}, nil
	}
	if err := e.catalog.Snapshot().MissingToOffer(); err != nil {
		return Verdicts{nodeClassNotReady(err)}, nil
	}
	pools, err := nodepool.List(ctx, e.client)
	if err != nil {
		return nil, err
	}
	anyGPUPlan := false
	for _, pool := range pools {
		set, err := e.instanceTypes.ForNodePool(ctx, pool)
		if err != nil {
			return nil, err
		}
		hasGPUPlan := slices.ContainsFunc(set.Entries, func(entry *instancetype.Entry) bool { return entry.Plan.HasGPU() })
		anyGPUPlan = anyGPUPlan || hasGPUPlan && pool.Spec.Replicas == nil
		verdict, err := e.inPool(ctx, pod, pool, set)
		if err != nil {
			return nil, err
		}
		verdict.Pool = pool.Name
		all = append(all, verdict)
	}
	if !anyGPUPlan && !resources.IsZero(resources.RequestsForPods(pod)[instancetype.GPU]) {
		return Verdicts{{Stage: Mismatched, Reason: "NoGPUNodePool", Problem: advice.Problem{
			Cause: fmt.Sprintf("it requests %s, but GPU plans are offered only to a NodePool that asks for them, and none does", instancetype.GPU),
			Fix:   fmt.Sprintf("add one that requires %s In [GPU]", v1alpha2.LabelFamily),
		}}}, nil
	}
	slices.SortStableFunc(all, func(a, b Verdict) int { return cmp.Compare(b.Stage, a.Stage) })
	return all, nil
}

// ByKind groups the pods that get the same verdicts, in the order of their first pods.
func ByKind(pods []*corev1.Pod) [][]*corev1.Pod {
	return lo.PartitionBy(pods, func(pod *corev1.Pod) string {
		return fmt.Sprint(purchase.WorkloadOf(pod), resources.String(resources.RequestsForPods(pod)), pod.Spec.Affinity.String())
	})
}

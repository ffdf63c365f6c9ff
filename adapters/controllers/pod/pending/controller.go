// Package pending publishes an event on each pod that gets no node for a cause that core does not name,
// such as quota or a limit. Core would only say that no instance type has enough resources.
package pending

import (
	"context"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

const (
	// interval is the same as core's for pending pods.
	interval = 10 * time.Second
	// eventsPerRound is shared among the kinds of pods. Each kind gets at least one event, and its pods take turns.
	eventsPerRound = 100
)

type Controller struct {
	stack         *core.Stack
	recorder      events.Recorder
	explainer     *explain.Explainer
	instanceTypes *instancetype.Provider
	round         int
}

func NewController(
	stack *core.Stack, recorder events.Recorder, explainer *explain.Explainer, instanceTypes *instancetype.Provider,
) *Controller {
	return &Controller{stack: stack, recorder: recorder, explainer: explainer, instanceTypes: instanceTypes}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "pod.pending", c)
}

// Reconcile checks the pods that core could not schedule.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	pods, err := c.stack.UnschedulablePods(ctx)
	if err != nil {
		return reconciler.Result{}, err
	}
	c.round++
	kinds := explain.ByKind(pods)
	for _, alike := range kinds {
		turns := slices.Collect(slices.Chunk(alike, max(1, eventsPerRound/len(kinds))))
		told := turns[c.round%len(turns)]
		verdicts, err := c.explainer.Explain(core.WithView(ctx, core.View{SpendLimits: true}), told[0])
		if err != nil {
			// The cause is the same for every pod.
			log.FromContext(ctx).Error(err, "failed diagnosing pending pods, will retry")
			break
		}
		obstacle, found := verdicts.ForEvent()
		if !found {
			continue
		}
		for _, pod := range told {
			c.recorder.Publish(kube.Warning(pod, string(obstacle.Reason), "No node can be launched for the pod: "+obstacle.Error()))
		}
		c.instanceTypes.RecheckQuota(ctx, obstacle.Reason)
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

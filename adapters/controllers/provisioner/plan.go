package provisioner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
)

// planAndReview plans a round. If that shows an earlier purchase to be wasted, launches may now be paused, so it plans again.
func (c *Controller) planAndReview(ctx context.Context) ([]*corev1.Pod, corescheduling.Results, error) {
	pods, results, err := c.plan(ctx)
	if err != nil {
		return pods, results, err
	}
	counted, err := c.purchases.ReviewRound(ctx, results)
	if err != nil || !counted {
		return pods, results, err
	}
	return c.plan(ctx)
}

// plan returns the pods that need a node, and where they would go.
func (c *Controller) plan(ctx context.Context) ([]*corev1.Pod, corescheduling.Results, error) {
	// Nodes are read before pods. A pod that binds in between is then missed, and not counted twice.
	nodes := c.planner.Cluster.DeepCopyNodes()
	pending, err := c.planner.Provisioner.GetPendingPods(ctx)
	if err != nil {
		return nil, corescheduling.Results{}, err
	}
	moving, err := nodes.Deleting().CurrentlyReschedulablePods(ctx, c.planner.Client, c.clock, c.recorder)
	pods := slices.Concat(pending, moving)
	if err != nil || len(pods) == 0 {
		return nil, corescheduling.Results{}, err
	}
	if err := c.reviewRemovals(ctx, nodes.Deleting()); err != nil {
		return nil, corescheduling.Results{}, err
	}
	movingUIDs := sets.New[types.UID]()
	for _, pod := range moving {
		movingUIDs.Insert(pod.UID)
	}
	log.FromContext(ctx).V(1).Info("computing scheduling decision for provisionable pod(s)", "pending-pods", len(pending), "deleting-pods", len(moving))
	allowed, refused, err := c.splitRefused(ctx, pods)
	if err != nil {
		return nil, corescheduling.Results{}, err
	}
	results, err := c.planner.Plan(ctx, allowed, nodes.Active(), movingUIDs)
	if err == nil {
		maps.Copy(results.PodErrors, refused)
	}
	return pods, results, err
}

// reviewRemovals counts a wasted server before its pods get the next one.
func (c *Controller) reviewRemovals(ctx context.Context, deleting state.StateNodes) error {
	errs := []error{c.purchases.ForgetEdited(ctx)}
	for _, node := range deleting {
		if node.Managed() {
			errs = append(errs, c.purchases.Review(ctx, node.NodeClaim))
		}
	}
	return errors.Join(errs...)
}

// splitRefused sets apart the pods whose launches are paused, and those that no new node could run.
func (c *Controller) splitRefused(ctx context.Context, pods []*corev1.Pod) (allowed []*corev1.Pod, refused map[*corev1.Pod]error, _ error) {
	refused = map[*corev1.Pod]error{}
	for _, pod := range pods {
		node, err := snapshot.OnlyNodeFor(ctx, c.planner.Client, pod)
		switch pause := purchase.PauseOf(c.purchases.Breaker, pod); {
		case err != nil:
			return nil, nil, err
		case node != "":
			refused[pod] = fmt.Errorf("its local volume is on node %s, so no other node can run it", node)
		case pause.Reason != "":
			refused[pod] = errors.New(pause.Message)
		default:
			allowed = append(allowed, pod)
		}
	}
	return allowed, refused, nil
}

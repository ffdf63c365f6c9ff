// Package displaced records the pods that lose their node, until others of their workloads are bound in their place.
package displaced

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
)

// maxDowntime is how far back a new leader looks for pods that have ended. Kubernetes keeps those for long.
const maxDowntime = 15 * time.Minute

// Controller takes each change of a pod in its order, which a queue of reconciles would lose.
type Controller struct {
	clock  clock.PassiveClock
	losses *state.Losses
}

func NewController(clk clock.PassiveClock, losses *state.Losses) *Controller {
	return &Controller{clk, losses}
}

// Register adds the handlers only in the leader, once the state is restored.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return m.Add(manager.RunnableFunc(func(ctx context.Context) error {
		informer, err := m.GetCache().GetInformer(ctx, &corev1.Pod{})
		if err == nil {
			_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: c.OnAdd, UpdateFunc: c.OnUpdate, DeleteFunc: c.OnDelete})
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // The manager is stopping.
		}
		return err
	}))
}

// OnAdd finds the pods that ended while no leader ran.
func (c *Controller) OnAdd(object any) {
	pod, _ := object.(*corev1.Pod)
	if podutils.IsActive(pod) || !wasDisrupted(pod) {
		return
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return c.clock.Since(condition.LastTransitionTime.Time) < maxDowntime
	}) {
		c.record(pod)
	}
}

// OnUpdate sees a pod get a node, or lose it.
func (c *Controller) OnUpdate(oldObject, newObject any) {
	before, _ := oldObject.(*corev1.Pod)
	after, _ := newObject.(*corev1.Pod)
	switch {
	case before.Spec.NodeName == "" && after.Spec.NodeName != "" && len(c.losses.Get()) > 0:
		c.losses.Bound(purchase.WorkloadOf(after), c.clock.Now())
	case podutils.IsActive(before) && !podutils.IsActive(after) && (wasDisrupted(after) || isForcedOut(after)):
		c.record(after)
	}
}

// OnDelete sees a pod that is removed at once, as those of a stopped server are.
func (c *Controller) OnDelete(object any) {
	if pod, isPod := object.(*corev1.Pod); isPod && pod.DeletionTimestamp == nil && !podutils.IsTerminal(pod) {
		c.record(pod)
	}
}

// wasDisrupted is true after an eviction and after a node's failure or shutdown. A pod that was preempted has lost its room by right.
func wasDisrupted(pod *corev1.Pod) bool {
	return pod.Status.Reason == "Terminated" || slices.ContainsFunc(pod.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.DisruptionTarget && condition.Status == corev1.ConditionTrue && condition.Reason != corev1.PodReasonPreemptionByScheduler
	})
}

func isForcedOut(pod *corev1.Pod) bool {
	return pod.DeletionGracePeriodSeconds != nil && *pod.DeletionGracePeriodSeconds == 0 && podspec.GracePeriodOf(pod) > 0
}

func (c *Controller) record(pod *corev1.Pod) {
	if pod.Spec.NodeName == "" || metav1.GetControllerOfNoCopy(pod) == nil || podspec.IsPerNode(pod) {
		return
	}
	c.losses.Add(displacement.Loss{
		ID: string(pod.UID), Workload: purchase.WorkloadOf(pod), Node: pod.Spec.NodeName, Pods: 1,
		Until: displacement.RecreatedBy(podspec.GracePeriodOf(pod), podutils.IsOwnedByStatefulSet(pod), c.clock.Now()),
	}, c.clock.Now())
}

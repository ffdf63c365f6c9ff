// Package daemonsetroom makes a node drift if a DaemonSet that was added or has grown finds no room on it.
// Its replacements are planned with that DaemonSet.
package daemonsetroom

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

const interval = 5 * time.Second

// Controller checks all nodes together, so that it reads the pending pods once.
type Controller struct {
	clock clock.PassiveClock
	// client shows pods as their replacements are planned.
	client  client.Client
	planner provisioning.Planner
	history *state.History
}

func NewController(clk clock.PassiveClock, stack *core.Stack, planner provisioning.Planner, history *state.History) *Controller {
	return &Controller{clk, stack.Client, planner, history}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, "nodeclaim.daemonsetroom", c)
}

// Reconcile returns no error for a single node, because the back-off would delay all the others.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	claims, claimsErr := kube.ListNodeClaims(ctx, c.client)
	pending, pendingErr := kube.ListPods(ctx, c.client, kube.OnNode(""))
	if err := errors.Join(claimsErr, pendingErr); err != nil {
		return reconciler.Result{}, err
	}
	byNode := map[string][]snapshot.PendingDaemonSetPod{}
	for _, source := range pending {
		if pod, isPending := snapshot.AsPendingDaemonSetPod(source); isPending {
			byNode[pod.Node] = append(byNode[pod.Node], pod)
		}
	}
	for _, claim := range claims {
		if err := c.check(ctx, claim, byNode[claim.Status.NodeName]); client.IgnoreNotFound(err) != nil {
			log.FromContext(ctx).Error(err, "failed checking whether a node has room for its DaemonSets, will retry", "NodeClaim", claim.Name)
		}
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

// check leaves the mark of a node whose replacement has begun.
func (c *Controller) check(ctx context.Context, claim *karpv1.NodeClaim, pending []snapshot.PendingDaemonSetPod) error {
	marked := claim.Annotations[v1alpha2.AnnotationNoRoomFor]
	if len(pending) == 0 && marked == "" {
		return nil
	}
	_, isRunning := nodeclaim.Running(claim)
	if !isRunning || !nodeclaim.Initialized(claim) || nodeclaim.Condition(claim, karpv1.ConditionTypeDisruptionReason).IsTrue() {
		return nil
	}
	wanted, err := c.lackingRoom(ctx, claim, pending)
	if err != nil || wanted == marked {
		return err
	}
	return kube.Annotate(ctx, c.client, claim.DeepCopy(), v1alpha2.AnnotationNoRoomFor, wanted)
}

// lackingRoom returns the value of v1alpha2.AnnotationNoRoomFor.
func (c *Controller) lackingRoom(ctx context.Context, claim *karpv1.NodeClaim, pending []snapshot.PendingDaemonSetPod) (string, error) {
	bound, err := nodeutils.GetPods(ctx, c.client, claim.Status.NodeName)
	if err != nil {
		return "", err
	}
	var node corev1.Node
	if err := c.client.Get(ctx, client.ObjectKey{Name: claim.Status.NodeName}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return "", err
	}
	active := slices.DeleteFunc(bound, func(pod *corev1.Pod) bool { return !podutils.IsActive(pod) })
	movable := slices.DeleteFunc(slices.Clone(active), podspec.IsPerNode)
	planned := strings.Split(claim.Annotations[v1alpha2.AnnotationRoomFor], ",")
	names := sets.New[string]()
	for _, pod := range pending {
		// Something else keeps it pending.
		if resources.Fits(resources.RequestsForPods(append(slices.Clone(active), pod.Pod)...), node.Status.Allocatable) && !sharesAPort(pod.Pod, movable) {
			continue
		}
		fits, err := c.planner.HasRoomForDaemonSet(ctx, claim.Labels[karpv1.NodePoolLabelKey], pod.Pod, movable)
		if err != nil {
			return "", err
		}
		name := pod.DaemonSet + "@" + pod.Labels[appsv1.ControllerRevisionHashLabelKey]
		described := drift.DaemonSetPod{
			Created: pod.CreationTimestamp.Time, FitsANewNode: fits, WasPlanned: slices.Contains(planned, name), NodeCreated: claim.CreationTimestamp.Time,
		}
		if described.ReplacesItsNode(c.history.Since(), c.clock.Now()) {
			names.Insert(name)
		}
	}
	return strings.Join(sets.List(names), ","), nil
}

func sharesAPort(pod *corev1.Pod, others []*corev1.Pod) bool {
	return slices.ContainsFunc(others, core.DaemonSetPods{{Pod: pod}}.UsePortOf)
}

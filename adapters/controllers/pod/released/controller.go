// Package released undoes the release of a pod whose move has ended without its eviction.
// All that it needs is on the pod, so it also cleans up after a crash.
package released

import (
	"context"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// interval is how often released pods are checked. Nothing runs while there is none.
const interval = time.Second

// Controller checks all released pods together.
type Controller struct {
	client    client.Client
	snapshots snapshot.Source
}

func NewController(kubeClient client.Client, snapshots snapshot.Source) *Controller {
	return &Controller{kubeClient, snapshots}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	checkAll := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	return builder.ControllerManagedBy(m).Named("pod.released").
		Watches(&corev1.Pod{}, checkAll, kube.Where(podspec.IsReleased)).
		Complete(singleton.AsReconciler(c))
}

// Reconcile returns no error for a single pod, because the back-off would delay all the others.
func (c *Controller) Reconcile(ctx context.Context) (reconciler.Result, error) {
	pods, err := kube.ListPods(ctx, c.client, client.HasLabels{v1alpha2.LabelReleasedHash})
	if err != nil || len(pods) == 0 {
		return reconciler.Result{}, err
	}
	snapshot, err := c.snapshots(ctx)
	if err != nil {
		return reconciler.Result{}, err
	}
	for _, pod := range pods {
		if err := c.check(ctx, snapshot, pod); client.IgnoreNotFound(err) != nil && !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "failed undoing the release of a pod, will retry", "Pod", client.ObjectKeyFromObject(pod))
		}
	}
	return reconciler.Result{RequeueAfter: interval}, nil
}

func (c *Controller) check(ctx context.Context, snapshot *snapshot.Snapshot, source *corev1.Pod) error {
	remove := func() error { return c.client.Delete(ctx, source.DeepCopy(), client.Preconditions{UID: &source.UID}) }
	pod := snapshot.Pod(source)
	switch {
	case podutils.IsTerminating(source):
		return nil
	case podutils.IsTerminal(source):
		return remove()
	case pod == nil || !pod.IsReleased():
		return nil
	}
	switch progress := pod.Successor(snapshot.Taken); {
	case progress == protection.Orphaned:
		return remove()
	case progress == protection.Cancelled || pod.Node.Departure != protection.Leaving:
		return drain.Return(ctx, c.client, source)
	}
	return nil
}

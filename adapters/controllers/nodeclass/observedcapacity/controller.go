// Package observedcapacity stores the capacity that nodes report in their NodeClass's
// status. It corrects the capacity model there, and survives a restart.
package observedcapacity

import (
	"context"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
)

type Controller struct{ client client.Client }

func NewController(kubeClient client.Client) *Controller {
	return &Controller{kubeClient}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	reportChanged := kube.OnlyUpdatesThat(func(before, after *corev1.Node) bool { return !slices.Equal(reportsOf(before), reportsOf(after)) })
	return builder.ControllerManagedBy(m).Named("nodeclass.observedcapacity").
		Watches(&corev1.Node{}, handler.EnqueueRequestsFromMapFunc(classOfNode), builder.WithPredicates(reportChanged)).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile reads all the nodes of one NodeClass.
func (c *Controller) Reconcile(ctx context.Context, class *v1alpha2.UpCloudNodeClass) (reconcile.Result, error) {
	nodes, err := kube.ListNodes(ctx, c.client, client.MatchingLabels{v1alpha2.LabelNodeClass: class.Name})
	if err != nil {
		return reconcile.Result{}, err
	}
	var reports []capacity.Report
	for _, node := range nodes {
		reports = append(reports, reportsOf(node)...)
	}
	stored := class.DeepCopy()
	class.Status.ObservedCapacity = nodeclass.EncodeObservedCapacity(nodeclass.ObservedCapacity(class.Status).Update(reports))
	if equality.Semantic.DeepEqual(stored.Status, class.Status) {
		return reconcile.Result{}, nil
	}
	return kube.RetryConflict(c.client.Status().Patch(ctx, class, kube.LockedPatch(stored)))
}

// reportsOf gives a nominal size of 0, which is ignored, if the Node does not state one.
func reportsOf(node *corev1.Node) []capacity.Report {
	memoryMiB, _ := strconv.ParseInt(node.Labels[v1alpha2.LabelMemory], 10, 32)
	diskGB, _ := strconv.ParseInt(node.Annotations[v1alpha2.AnnotationRootDiskSize], 10, 32)
	return []capacity.Report{
		{Size: capacity.Size{Resource: capacity.Memory, Nominal: memoryMiB * capacity.MiB}, Reported: node.Status.Capacity.Memory().Value()},
		{Size: capacity.Size{Resource: capacity.Storage, Nominal: diskGB * capacity.GiB}, Reported: node.Status.Capacity.StorageEphemeral().Value()},
	}
}

func classOfNode(_ context.Context, node client.Object) []reconcile.Request {
	if name := node.GetLabels()[v1alpha2.LabelNodeClass]; name != "" {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
	}
	return nil
}

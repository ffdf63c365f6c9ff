package disruption

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/diagnostics"
)

// WithoutUnschedulablePods returns a client for the scheduler that core's methods simulate with. Its lists leave out the pending pods
// that provisioning has found no node for. Core would plan a node for a pod that waits on a spend limit, and so find no saving anywhere.
func WithoutUnschedulablePods(kubeClient client.Client, cluster *state.Cluster) client.Client {
	return hidingClient{Client: kubeClient, cluster: cluster}
}

type hidingClient struct {
	client.Client
	cluster *state.Cluster
}

func (c hidingClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if err := c.Client.List(ctx, list, options...); err != nil {
		return err
	}
	if pods, ok := list.(*corev1.PodList); ok {
		pods.Items = slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
			return pod.Spec.NodeName == "" && diagnostics.IsUnschedulable(c.cluster, &pod)
		})
	}
	return nil
}

package disruption

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// WithoutStoppedNodes returns a client for core's methods. Core repairs nothing in a NodePool that has
// many unhealthy Nodes, and would count those whose servers are known to be stopped.
func WithoutStoppedNodes(kubeClient client.Client) client.Client {
	return runningNodesClient{kubeClient}
}

type runningNodesClient struct{ client.Client }

func (c runningNodesClient) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	err := c.Client.List(ctx, list, options...)
	if nodes, isNodes := list.(*corev1.NodeList); isNodes {
		nodes.Items = slices.DeleteFunc(nodes.Items, func(node corev1.Node) bool { return kube.HasTaint(&node, kube.OutOfServiceTaint) })
	}
	return err
}

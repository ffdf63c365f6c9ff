package kube

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

const (
	uninitializedTaint = "node.cloudprovider.kubernetes.io/uninitialized"
	// networkAnnotation must be on every Node, or the cloud controller updates no load balancer.
	networkAnnotation = "infrastructure.cluster.x-k8s.io/upcloud-vm-private-nw-uuid"

	// CloudControllerDeadline is how long after a Node's creation the cloud controller is expected to have initialized it.
	CloudControllerDeadline = 3 * time.Minute
)

// AwaitsCloudController reports whether the Node still has the taint that only the cloud controller removes.
func AwaitsCloudController(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == uninitializedTaint })
}

// HasNetworkAnnotation reports whether the cloud controller has recorded the private network of the Node's server.
func HasNetworkAnnotation(node *corev1.Node) bool { return node.Annotations[networkAnnotation] != "" }

// CloudControllerLacksAccess is the likely cause if the cloud controller does not initialize a Node.
func CloudControllerLacksAccess() advice.Problem {
	return advice.Problem{
		Cause: "UKS's cloud controller has not initialized the node, so it updates no load balancer. Its UpCloud sub-account probably cannot see the server",
		Fix:   "run `karpenter-upcloud doctor` with a token of the main account, which prints the grant",
	}
}

package kube

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Nodes implements ports.Nodes.
type Nodes struct {
	live   client.Reader
	writer client.Writer
	config *rest.Config
}

// NewNodes takes an uncached reader, because what it reads decides what is deleted.
func NewNodes(live LiveReader, writer client.Writer, config *rest.Config) Nodes {
	return Nodes{live, writer, config}
}

// IsReady reports whether the Node's Ready condition is true.
func IsReady(node *corev1.Node) bool {
	return nodeutils.GetCondition(node, corev1.NodeReady).Status == corev1.ConditionTrue
}

// List implements ports.Nodes.
func (n Nodes) List(ctx context.Context) ([]server.Node, error) {
	all, err := ListNodes(ctx, n.live, client.HasLabels{v1alpha2.LabelNodeClass})
	if err != nil {
		return nil, err
	}
	var nodes []server.Node
	for _, node := range all {
		if id, err := server.ParseProviderID(node.Spec.ProviderID); err == nil {
			nodes = append(nodes, server.Node{Name: node.Name, Server: id, Created: node.CreationTimestamp.Time, Ready: IsReady(node)})
		}
	}
	return nodes, nil
}

// RunsPods implements ports.Nodes.
func (n Nodes) RunsPods(ctx context.Context, name string) (bool, error) {
	pods, err := ListPods(ctx, n.live, OnNode(name))
	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !podutils.IsTerminal(pod) && !podspec.IsPerNode(pod) }), err
}

// LastHeartbeat implements ports.Nodes.
func (n Nodes) LastHeartbeat(ctx context.Context, name string) (time.Time, error) {
	var lease coordinationv1.Lease
	if name != "" {
		if err := n.live.Get(ctx, client.ObjectKey{Namespace: corev1.NamespaceNodeLease, Name: name}, &lease); client.IgnoreNotFound(err) != nil {
			return time.Time{}, fmt.Errorf("reading the lease of Node %s: %w", name, err)
		}
	}
	if lease.Spec.RenewTime == nil {
		return time.Time{}, nil
	}
	return lease.Spec.RenewTime.Time, nil
}

// Delete implements ports.Nodes.
func (n Nodes) Delete(ctx context.Context, name string) error {
	return client.IgnoreNotFound(n.writer.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}))
}

// IsCluster implements ports.Nodes. Either side may hold several CAs, while one is rotated.
func (n Nodes) IsCluster(controlPlane cluster.ControlPlane) bool {
	config := rest.CopyConfig(n.config)
	_ = rest.LoadTLSFiles(config) // With no CA to compare, the answer is no.
	trusted, _ := cert.ParseCertsPEM(config.CAData)
	theirs, _ := cert.ParseCertsPEM([]byte(controlPlane.CA))
	return slices.ContainsFunc(theirs, func(ca *x509.Certificate) bool { return slices.ContainsFunc(trusted, ca.Equal) })
}

var (
	// LeavingTaint makes kube-scheduler prefer other nodes.
	LeavingTaint = corev1.Taint{Key: v1alpha2.TaintLeaving, Effect: corev1.TaintEffectPreferNoSchedule}
	// OutOfServiceTaint makes Kubernetes detach a node's volumes without waiting for its kubelet.
	OutOfServiceTaint = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "server-stopped", Effect: corev1.TaintEffectNoExecute}
)

// HasTaint compares the key and the effect.
func HasTaint(node *corev1.Node, taint corev1.Taint) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
}

// SetTaint adds or removes a taint. It does not change the Node's list in place, because a cache may share that.
func SetTaint(node *corev1.Node, taint corev1.Taint, wanted bool) {
	switch has := HasTaint(node, taint); {
	case wanted && !has:
		node.Spec.Taints = append(slices.Clone(node.Spec.Taints), taint)
	case has && !wanted:
		node.Spec.Taints = slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool { return t.MatchTaint(&taint) })
	}
}

// IsDisrupted reports whether core has tainted the Node because it is about to drain it.
func IsDisrupted(node *corev1.Node) bool {
	return HasTaint(node, karpv1.DisruptedNoScheduleTaint)
}

// StoreTaint adds a taint to a Node, or removes it. It fails with a conflict if the Node changes meanwhile.
func StoreTaint(ctx context.Context, reader client.Reader, writer client.Writer, name string, taint corev1.Taint, wanted bool) error {
	var node corev1.Node
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, &node); err != nil || HasTaint(&node, taint) == wanted {
		return client.IgnoreNotFound(err)
	}
	stored := node.DeepCopy()
	SetTaint(&node, taint, wanted)
	return client.IgnoreNotFound(writer.Patch(ctx, &node, LockedPatch(stored)))
}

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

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
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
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

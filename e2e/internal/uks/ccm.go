package uks

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
)

func (a *Addons) serverOf(node *corev1.Node) (upcloudtest.Server, bool) {
	return a.findServer(func(s upcloudtest.Server) bool { return node.Spec.ProviderID == "upcloud:////"+s.UUID })
}

// InitializeNode does what UpCloud's cloud controller does for a new Node. It sets no instance type.
func (a *Addons) InitializeNode(ctx context.Context, name string) error {
	// The real one retries for as long as it may not read the server.
	err := wait.PollUntilContextCancel(ctx, syncInterval, true, func(context.Context) (bool, error) {
		return a.cloud.SeesNewServers(upcloudtest.CloudControllerUser), nil
	})
	if err != nil {
		return err
	}
	node, err := a.api.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	server, found := a.serverOf(node)
	private := server.Address("private")
	switch {
	case a.ForeignNodes.Load():
		server.Hostname = name
		server.Zone = a.cloud.Zone()
		private = a.cloud.Cluster().CIDR.Addr()
	case !found:
		return fmt.Errorf("no server has the provider ID %q", node.Spec.ProviderID)
	case !private.IsValid() || node.Annotations[kubelet.ProvidedIPAnnotation] != private.String():
		return errors.New("the kubelet needs --cloud-provider=external, and the server's private address as --node-ip")
	}
	addresses := []corev1.NodeAddress{{Type: corev1.NodeHostName, Address: server.Hostname}, {Type: corev1.NodeInternalIP, Address: private.String()}}
	if public := server.Address("public"); public.IsValid() {
		addresses = append(addresses, corev1.NodeAddress{Type: corev1.NodeExternalIP, Address: public.String()})
	}
	patch, err := json.Marshal(map[string]any{"status": map[string]any{"addresses": addresses}})
	if err != nil {
		return err
	}
	if _, err := a.api.CoreV1().Nodes().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
		return err
	}
	return a.updateNode(ctx, name, func(node *corev1.Node) {
		node.Labels[corev1.LabelTopologyZone] = server.Zone
		node.Labels[corev1.LabelTopologyRegion] = server.Zone
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, "infrastructure.cluster.x-k8s.io/upcloud-vm-private-nw-uuid", upcloudtest.NetworkID)
		removeTaint(node, kubelet.UninitializedTaint)
	})
}

// removeDeadNodes deletes a Node that is not Ready and whose server is gone.
func (a *Addons) removeDeadNodes(ctx context.Context) error {
	nodes, err := a.cache.Core().V1().Nodes().Lister().List(labels.Everything())
	for _, node := range nodes {
		ready := slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
			return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
		})
		if ready || node.DeletionTimestamp != nil || node.Spec.ProviderID == "" || a.ForeignNodes.Load() {
			continue
		}
		a.syncAgain()
		if _, exists := a.serverOf(node); !exists {
			err = errors.Join(err, a.api.CoreV1().Nodes().Delete(ctx, node.Name, metav1.DeleteOptions{}))
		}
	}
	return err
}

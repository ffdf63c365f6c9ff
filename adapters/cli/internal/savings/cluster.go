package savings

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// Cluster is a copy of what a comparison needs.
type Cluster struct {
	nodes   corev1.NodeList
	pods    corev1.PodList
	claims  []*karpv1.NodeClaim
	pools   []*karpv1.NodePool
	classes v1alpha2.UpCloudNodeClassList
	volumes corev1.PersistentVolumeList
	// others affect scheduling, and go to the simulator as they are.
	others     []client.Object
	hasBuffers bool
}

// ReadCluster needs nothing of the provider to be installed.
func ReadCluster(ctx context.Context, from *connection.Cluster) (*Cluster, error) {
	c := &Cluster{hasBuffers: len(from.BuffersWithReplicas(ctx)) > 0}
	if _, err := from.Read(ctx, &c.nodes, &c.pods, &c.classes); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	var othersErr error
	c.others, othersErr = from.Read(ctx,
		&appsv1.DaemonSetList{}, &corev1.NamespaceList{}, &corev1.LimitRangeList{}, &corev1.PersistentVolumeClaimList{}, &c.volumes, &storagev1.StorageClassList{},
	)
	var claimsErr, poolsErr error
	c.claims, claimsErr = kube.ListNodeClaims(ctx, from)
	c.pools, poolsErr = kube.ListNodePools(ctx, from)
	if len(c.nodes.Items) == 0 {
		return nil, errors.New("the cluster has no Node, so there is nothing to compare; check --context, or use the estimate command")
	}
	return c, errors.Join(othersErr, claimsErr, poolsErr)
}

// Zone is that of the Nodes. It is empty if none has the label.
func (c *Cluster) Zone() (zone string) {
	for i := range c.nodes.Items {
		zone = cmp.Or(zone, c.nodes.Items[i].Labels[corev1.LabelTopologyZone])
	}
	return zone
}

// groupNodes returns the Nodes that Karpenter does not manage, by name.
func (c *Cluster) groupNodes() map[string]*corev1.Node {
	nodes := kube.ByName(lo.ToSlicePtr(c.nodes.Items))
	return lo.PickBy(nodes, func(_ string, node *corev1.Node) bool { return node.Labels[karpv1.NodePoolLabelKey] == "" })
}

func isPublic(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Addresses, func(address corev1.NodeAddress) bool { return address.Type == corev1.NodeExternalIP })
}

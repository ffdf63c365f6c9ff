package preview

import (
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// snapshot is what a simulation needs from a cluster.
type snapshot struct {
	objects []client.Object
	pools   []*karpv1.NodePool
	claims  []*karpv1.NodeClaim
	classes v1alpha2.UpCloudNodeClassList

	hasBuffers bool
	warnings   []string
}

func readCluster(ctx context.Context, c *connection.Cluster) (_ *snapshot, err error) {
	s := &snapshot{hasBuffers: c.AnyBufferHasReplicas(ctx)}
	var pods corev1.PodList
	s.objects, err = c.Read(ctx,
		&s.classes, &pods, &corev1.NodeList{}, &appsv1.DaemonSetList{}, &corev1.NamespaceList{}, &corev1.LimitRangeList{}, &policyv1.PodDisruptionBudgetList{},
		&corev1.PersistentVolumeClaimList{}, &corev1.PersistentVolumeList{}, &storagev1.StorageClassList{}, &storagev1.CSINodeList{},
		&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &appsv1.StatefulSetList{}, &corev1.ServiceList{}, &corev1.ResourceQuotaList{},
	)
	if meta.IsNoMatchError(err) {
		return nil, errors.New("the provider is not installed in this cluster; check --context, or use the estimate command")
	} else if err != nil {
		return nil, err
	}
	s.pools, err = kube.ListNodePools(ctx, c)
	if err != nil {
		return nil, err
	}
	s.claims, err = kube.ListNodeClaims(ctx, c)
	if err != nil {
		return nil, err
	}
	for _, pool := range s.pools {
		s.objects = append(s.objects, pool)
	}
	for _, claim := range s.claims {
		s.objects = append(s.objects, claim)
	}
	s.warnOfOmissions(ctx, c, pods.Items)
	return s, nil
}

// warnOfOmissions names what the controller takes into account, and the simulation does not.
func (s *snapshot) warnOfOmissions(ctx context.Context, c *connection.Cluster, pods []corev1.Pod) {
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return podutils.IsProvisionable(&pod) }) {
		s.warnings = append(s.warnings, "Pending pods are not counted. They may get more nodes.")
	}
	if slices.ContainsFunc(s.claims, func(claim *karpv1.NodeClaim) bool {
		return !nodeclaim.Initialized(claim) || claim.DeletionTimestamp != nil
	}) {
		s.warnings = append(s.warnings, "Some nodes are starting or being removed, so the result may change in a few minutes.")
	}
	if s.hasBuffers {
		s.warnings = append(s.warnings, "CapacityBuffers are not counted, and empty nodes are taken to stay. The controller may keep more spare room.")
	}
	var overlays v1alpha1.NodeOverlayList
	if err := c.List(ctx, &overlays); err == nil && len(overlays.Items) > 0 {
		s.warnings = append(s.warnings, "NodeOverlays are not applied. The controller may choose other plans.")
	}
}

package preview

import (
	"cmp"
	"context"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/apis/v1alpha1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// readCluster reads what a simulation needs.
func (p *previewer) readCluster(ctx context.Context) (err error) {
	p.hasBuffers = len(p.Cluster.BuffersWithReplicas(ctx)) > 0
	var pods corev1.PodList
	p.objects, err = p.Cluster.Read(ctx,
		&p.classes, &pods, &corev1.NodeList{}, &appsv1.DaemonSetList{}, &corev1.NamespaceList{}, &corev1.LimitRangeList{}, &policyv1.PodDisruptionBudgetList{},
		&corev1.PersistentVolumeClaimList{}, &corev1.PersistentVolumeList{}, &storagev1.StorageClassList{}, &storagev1.CSINodeList{},
		&appsv1.DeploymentList{}, &appsv1.ReplicaSetList{}, &appsv1.StatefulSetList{}, &corev1.ServiceList{}, &corev1.ResourceQuotaList{},
	)
	if meta.IsNoMatchError(err) {
		return errors.New("the provider is not installed in this cluster; check --context, or use the estimate command")
	} else if err != nil {
		return err
	}
	var poolsErr, claimsErr error
	p.pools, poolsErr = kube.ListNodePools(ctx, p.Cluster)
	p.claims, claimsErr = kube.ListNodeClaims(ctx, p.Cluster)
	p.objects = connection.Append(p.objects, p.pools)
	p.objects = connection.Append(p.objects, p.claims)
	p.warnOfOmissions(ctx, pods.Items)
	return cmp.Or(poolsErr, claimsErr)
}

// warnOfOmissions names what the controller takes into account, and the simulation does not.
func (p *previewer) warnOfOmissions(ctx context.Context, pods []corev1.Pod) {
	if slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return podutils.IsProvisionable(&pod) }) {
		p.warnings = append(p.warnings, "Pending pods are not counted. They may get more nodes.")
	}
	if slices.ContainsFunc(p.claims, func(claim *karpv1.NodeClaim) bool {
		return !nodeclaim.Initialized(claim) || claim.DeletionTimestamp != nil
	}) {
		p.warnings = append(p.warnings, "Some nodes are starting or being removed, so the result may change in a few minutes.")
	}
	if p.hasBuffers {
		p.warnings = append(p.warnings, "CapacityBuffers are not counted, and empty nodes are taken to stay. The controller may keep more spare room.")
	}
	var overlays v1alpha1.NodeOverlayList
	if err := p.Cluster.List(ctx, &overlays); err == nil && len(overlays.Items) > 0 {
		p.warnings = append(p.warnings, "NodeOverlays are not applied. The controller may choose other plans.")
	}
}

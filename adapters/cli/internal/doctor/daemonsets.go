package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// checkDaemonSets reports nothing unless a DaemonSet lacks room on one of Karpenter's nodes.
func (c *checker) checkDaemonSets(ctx context.Context) {
	var pods corev1.PodList
	claims, err := kube.ListNodeClaims(ctx, c.Cluster)
	if err == nil && len(claims) > 0 {
		err = c.Cluster.List(ctx, &pods)
	}
	if err != nil {
		c.Skip("DaemonSets", fmt.Sprintf("their pods cannot be read (%v)", err), "")
	}
	c.Add(advice.Warning, "DaemonSets", snapshot.DaemonSetProblems(pods.Items, claims)...)
}

package cleanup

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// InspectOrphans is Inspect for a running cluster. It lists only what has no NodeClaim, and leaves
// out of Leftovers each server whose Node is Ready. It fails unless the kubeconfig is for the cluster.
func InspectOrphans(ctx context.Context, c Config) (Inspection, error) {
	if c.ClusterErr != nil {
		return Inspection{}, c.ClusterErr
	}
	controlPlane, err := c.Clusters.GetControlPlane(ctx, c.ClusterID)
	if err != nil {
		return Inspection{}, advice.Advise(err, "check the token and the cluster ID")
	}
	if !c.Cluster.Nodes.IsCluster(controlPlane) {
		return Inspection{}, errors.New("the kubeconfig is for another cluster than the cluster ID; correct one of them")
	}
	orphans, err := c.Cleaner.Find(ctx, func(ctx context.Context) (server.ClaimList, error) { return claimsOf(ctx, c.Cluster) })
	if err != nil {
		return Inspection{}, err
	}
	withReadyNode, err := serversOfReadyNodes(ctx, c.Cluster)
	if err != nil {
		return Inspection{}, err
	}
	inspection := Inspection{Rows: rowsOf(orphans, withReadyNode)}
	for i, row := range inspection.Rows {
		if !row.InUse {
			inspection.Leftovers = append(inspection.Leftovers, orphans[i])
		}
	}
	if len(orphans) > 0 && len(inspection.Leftovers) == 0 {
		inspection.Refusal = errors.New("each of these has a Ready Node, so nothing is deleted; restore their NodeClaims, or drain and delete the Nodes first")
	}
	return inspection, nil
}

func claimsOf(ctx context.Context, kubernetes *connection.Cluster) (server.ClaimList, error) {
	claims, err := kube.ListNodeClaims(ctx, kubernetes)
	members := make(server.ClaimList, len(claims))
	for i, claim := range claims {
		members[i], _ = nodeclaim.Member(claim) // A NodeClaim that has not launched has only its UID.
	}
	return members, err
}

func serversOfReadyNodes(ctx context.Context, kubernetes *connection.Cluster) (sets.Set[string], error) {
	ids := sets.New[string]()
	nodes, err := kubernetes.Nodes.List(ctx)
	for _, node := range nodes {
		if node.Ready && node.Server != "" {
			ids.Insert(string(node.Server))
		}
	}
	return ids, err
}

package upcloud

import (
	"cmp"
	"context"
	"net/http"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

// ListNodeGroups returns all of a cluster's node groups with their nodes, or an error.
func (c *Client) ListNodeGroups(ctx context.Context, id cluster.ID) (groups []nodegroup.Group, _ error) {
	names, err := read(ctx, c, byID("get cluster", id, c.api.GetCluster), nodeGroupNames)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		group, err := read(ctx, c, operation{name: "get node group", resource: name, send: func(ctx context.Context) (*http.Response, error) {
			return c.api.GetNodeGroup(ctx, string(id), name)
		}}, toNodeGroup)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group)
	}
	return groups, nil
}

func nodeGroupNames(answer any) (names []string, _ error) {
	entries, isList := field(answer, "node_groups").([]any)
	if !isList {
		return nil, malformedError{"node_groups"}
	}
	for _, entry := range entries {
		name, _ := field(entry, "name").(string)
		if name == "" {
			return nil, malformedError{"node_groups.name"}
		}
		names = append(names, name)
	}
	return names, nil
}

func toNodeGroup(wire upcloudapi.NodeGroup) (nodegroup.Group, error) {
	if wire.Name == "" || wire.Plan == "" {
		return nodegroup.Group{}, errMalformed
	}
	disk := cmp.Or(wire.CloudNativePlan, wire.GpuPlan)
	group := nodegroup.Group{
		Name: wire.Name, Plan: wire.Plan, Count: wire.Count, Labels: toLabels(wire.Labels), HasKubeletArgs: len(wire.KubeletArgs) > 0,
		Disk: plan.Disk{SizeGB: disk.StorageSize, Tier: plan.Tier(disk.StorageTier)},
	}
	for _, taint := range wire.Taints {
		group.Taints = append(group.Taints, nodeclass.Taint{Key: taint.Key, Value: taint.Value, Effect: taint.Effect})
	}
	for _, node := range wire.Nodes {
		group.Nodes = append(group.Nodes, node.Name)
	}
	return group, nil
}

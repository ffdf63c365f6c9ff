package preview

import (
	"context"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/evictions"
)

// snapshots reads once what a preview never changes, because the fake client encodes every object of each list.
func (s *simulation) snapshots(ctx context.Context) (evictions.Source, error) {
	objects, err := evictions.List(ctx, s.Store)
	if err != nil {
		return nil, err
	}
	if err := objects.ListWorkloads(ctx, s.Store); err != nil {
		return nil, err
	}
	return func(context.Context) (*evictions.Snapshot, error) {
		objects.Pods.Items = nil
		objects.Nodes.Items = nil
		objects.NodeClaims.Items = nil
		for node := range s.cluster.Nodes() {
			if node.Node == nil {
				continue
			}
			objects.Nodes.Items = append(objects.Nodes.Items, *node.Node)
			if node.Managed() {
				objects.NodeClaims.Items = append(objects.NodeClaims.Items, *node.NodeClaim)
			}
			for _, pod := range s.Store.podsByNode[node.Node.Name] {
				objects.Pods.Items = append(objects.Pods.Items, *pod)
			}
		}
		return evictions.NewSnapshot(objects, nil, s.clock.Now()), nil
	}, nil
}

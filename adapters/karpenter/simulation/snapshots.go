package simulation

import (
	"context"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
)

// snapshots reads once what a preview never changes, because the fake client encodes every object of each list.
func (s *preview) snapshots(ctx context.Context) (snapshot.Source, error) {
	objects, err := snapshot.List(ctx, s.store)
	if err != nil {
		return nil, err
	}
	if err := objects.ListWorkloads(ctx, s.store); err != nil {
		return nil, err
	}
	return func(context.Context) (*snapshot.Snapshot, error) {
		objects.Pods.Items = nil
		objects.Nodes.Items = nil
		objects.NodeClaims.Items = nil
		for node := range s.stack.Cluster.Nodes() {
			if node.Node == nil {
				continue
			}
			objects.Nodes.Items = append(objects.Nodes.Items, *node.Node)
			if node.Managed() {
				objects.NodeClaims.Items = append(objects.NodeClaims.Items, *node.NodeClaim)
			}
			for _, pod := range s.store.podsByNode[node.Node.Name] {
				objects.Pods.Items = append(objects.Pods.Items, *pod)
			}
		}
		return snapshot.NewSnapshot(objects, nil, s.clock.Now()), nil
	}, nil
}

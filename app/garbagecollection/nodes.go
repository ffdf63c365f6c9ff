package garbagecollection

import (
	"context"
	"errors"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

func (c *Collector) deleteNodes(ctx context.Context, claims server.ClaimList, nodes []server.Node) (err error) {
	for _, node := range nodes {
		if !claims.Holds(node.Server) && !node.Ready && c.graceHasEnded(node.Created) {
			err = errors.Join(err, c.deleteNodeIfServerIsGone(ctx, node))
		}
	}
	return err
}

func (c *Collector) deleteNodeIfServerIsGone(ctx context.Context, node server.Node) error {
	if _, err := c.servers.GetServer(ctx, node.Server); !errors.Is(err, fault.NotFound) {
		return err
	}
	if err := c.nodes.Delete(ctx, node.Name); err != nil {
		return err
	}
	c.recordDeletion(ctx, "node", "Deleted Node %s, which had no NodeClaim and no server", node.Name)
	return nil
}

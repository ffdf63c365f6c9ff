package garbagecollection

import (
	"context"
	"errors"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

func (c *Collector) deleteDisks(ctx context.Context, claims server.ClaimList, disks []server.Disk) (err error) {
	for _, disk := range disks {
		if !c.owner.IsOrphanDisk(claims, disk) || !c.graceHasEnded(disk.Created) {
			continue
		}
		deleteErr := c.fleet.RemoveRootDisk(ctx, disk.ID, c.owner.RootDisks())
		switch leftBehind, isLeftBehind := errors.AsType[*fleet.LeftBehindError](deleteErr); {
		case deleteErr == nil:
			c.recordDeletion(ctx, "disk", "Deleted root disk %s (%s), which no NodeClaim used", disk.ID, disk.Title)
		case isLeftBehind:
			c.events.Warning(ctx, "DiskLeftBehind", "%v", leftBehind)
		case !errors.Is(deleteErr, fault.WrongState) && !errors.Is(deleteErr, fault.NotFound):
			err = errors.Join(err, deleteErr)
		}
	}
	return err
}

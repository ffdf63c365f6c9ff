package fleet

import (
	"context"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// TakeOver takes over a NodeClaim's server, and returns it with its root disk. If another
// provider made the server, the disk is labelled first, so that it is deleted with the server.
// The disk is the zero value if it cannot be distinguished from a data volume.
func (f *Fleet) TakeOver(ctx context.Context, m server.Member) (s server.Server, root server.Disk, err error) {
	err = f.tracer.Trace(ctx, "take over", attributes(m), func(ctx context.Context) error {
		s, err = f.serverOf(ctx, m)
		if err == nil {
			root, err = f.labelRootDisk(ctx, s, m.Claim)
		}
		return err
	})
	return s, root, err
}

func (f *Fleet) labelRootDisk(ctx context.Context, s server.Server, claim server.Claim) (server.Disk, error) {
	if disk, marked := f.owner.RootDisk(s, claim); marked {
		return disk, nil
	}
	disk, found := s.InheritedRootDisk()
	if !found {
		return server.Disk{}, nil
	}
	_, labels := f.owner.Label(claim, nil)
	return disk, f.disks.SetDiskLabels(ctx, disk.ID, server.Relabel(disk.Labels, nil, labels))
}

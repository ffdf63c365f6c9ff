package fleet

import (
	"context"
	"maps"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Relabel changes the user's labels on a NodeClaim's server and root disk, in
// place. previous names the keys that were applied before.
func (f *Fleet) Relabel(ctx context.Context, m server.Member, previous []string, wanted server.Labels) error {
	return f.tracer.Trace(ctx, "relabel", attributes(m), func(ctx context.Context) error {
		f.labelling.Lock()
		defer f.labelling.Unlock()
		s, err := f.serverOf(ctx, m)
		if err != nil {
			return err
		}
		// UpCloud replaces the whole set, so each new one is built from the current one.
		apply := func(current server.Labels, set func(server.Labels) error) error {
			if next := server.Relabel(current, previous, wanted); !maps.Equal(next, server.Relabel(current, nil, nil)) {
				return set(next)
			}
			return nil
		}
		if err := apply(s.Labels, func(l server.Labels) error { return f.servers.SetServerLabels(ctx, s.ID, l) }); err != nil {
			return err
		}
		if disk, found := f.owner.RootDisk(s, m.Claim); found {
			return apply(disk.Labels, func(l server.Labels) error { return f.disks.SetDiskLabels(ctx, disk.ID, l) })
		}
		return nil
	})
}

package fleet

import (
	"context"
	"errors"
	"maps"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Relabel changes the user's labels on a NodeClaim's server and root disk, in
// place. previous names the keys that were applied before.
func (f *Fleet) Relabel(ctx context.Context, m server.Member, previous []string, wanted server.Labels) error {
	return f.tracer.Trace(ctx, "relabel", attributes(m), func(ctx context.Context) error {
		end, err := f.beginLabelling(m.Server)
		if err != nil {
			return err
		}
		defer end()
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

// maxJoinedPerCall keeps a burst of new nodes from delaying the rest of a fleet check.
const maxJoinedPerCall = 50

// MarkJoined removes the mark that these servers were created with.
func (f *Fleet) MarkJoined(ctx context.Context, ids []server.ID) error {
	var errs []error
	for _, id := range ids[:min(len(ids), maxJoinedPerCall)] {
		err := f.markJoined(ctx, id)
		if errors.Is(err, fault.NotFound) || errors.Is(err, fault.WrongState) {
			continue
		}
		errs = append(errs, err)
		// The other calls would wait for the same timeout.
		if errors.Is(err, fault.Outage) {
			break
		}
	}
	return errors.Join(errs...)
}

// markJoined reads the server itself. A listing may lack a label that has just been set, which the write would then remove.
func (f *Fleet) markJoined(ctx context.Context, id server.ID) error {
	end, err := f.beginLabelling(id)
	if err != nil {
		return err
	}
	defer end()
	s, err := f.fetch(ctx, id)
	if err != nil || !s.NeverJoined() {
		return err
	}
	return f.servers.SetServerLabels(ctx, id, s.Labels.MarkedJoined())
}

// beginLabelling refuses a second change of one server's labels at a time. UpCloud replaces the whole set, so that would undo the first.
func (f *Fleet) beginLabelling(id server.ID) (end func(), _ error) {
	if _, hasBegun := f.labelling.LoadOrStore(id, true); hasBegun {
		return nil, &fault.Error{Kind: fault.WrongState, Operation: "label server", Detail: "another change of its labels is under way"}
	}
	return func() { f.labelling.Delete(id) }, nil
}

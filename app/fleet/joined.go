package fleet

import (
	"context"
	"errors"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// maxJoinedPerCall keeps a burst of new nodes from delaying the rest of a fleet check.
const maxJoinedPerCall = 50

// MarkJoined removes the mark that these servers were created with. It makes one call for each.
func (f *Fleet) MarkJoined(ctx context.Context, ids []server.ID) error {
	if len(ids) == 0 {
		return nil
	}
	f.labelling.Lock()
	defer f.labelling.Unlock()
	listing := f.inventory.Fresh(ctx)
	errs := []error{listing.Err}
	ids = ids[:min(len(ids), maxJoinedPerCall)]
	for _, s := range listing.Servers {
		if !slices.Contains(ids, s.ID) || !s.NeverJoined() {
			continue
		}
		err := f.servers.SetServerLabels(ctx, s.ID, s.Labels.MarkedJoined())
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

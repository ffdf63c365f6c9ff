package fleet

import (
	"context"
	"errors"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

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
	f.labelling.Lock()
	defer f.labelling.Unlock()
	s, err := f.fetch(ctx, id)
	if err != nil || !s.NeverJoined() {
		return err
	}
	return f.servers.SetServerLabels(ctx, id, s.Labels.MarkedJoined())
}

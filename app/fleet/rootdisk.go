package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// LeftBehindError means that a root disk cannot be deleted without action by an operator.
type LeftBehindError struct {
	Disk server.DiskID
	Err  error
}

func (e *LeftBehindError) Error() string {
	return fmt.Sprintf("root disk %s is left behind and still billed: %v; delete it in UpCloud, or let the token's account delete storage", e.Disk, e.Err)
}

func (e *LeftBehindError) Unwrap() error { return e.Err }

func (f *Fleet) removeRootDisks(ctx context.Context, m server.Member) (gone bool, err error) {
	ownership := f.owner.RootDiskOf(m.Claim)
	ids := []server.DiskID{m.RootDisk}
	if m.RootDisk == "" {
		listed, err := f.disks.ListDisks(ctx, ownership)
		if err != nil {
			return false, err
		}
		ids = nil
		for _, disk := range listed {
			if disk.HasRootTitle() {
				ids = append(ids, disk.ID)
			}
		}
	}
	for _, id := range ids {
		if err := f.RemoveRootDisk(ctx, id, ownership); err != nil && !errors.Is(err, fault.NotFound) {
			_, leftBehind := errors.AsType[*LeftBehindError](err)
			return leftBehind, err
		}
	}
	return true, nil
}

// RemoveRootDisk deletes a disk if it is detached and has the given ownership
// labels. Its ID may come from an annotation, which anyone could point at a data volume.
func (f *Fleet) RemoveRootDisk(ctx context.Context, id server.DiskID, ownership server.Labels) error {
	disk, err := f.disks.GetDisk(ctx, id)
	switch {
	case err != nil:
	case !disk.Labels.Contain(ownership):
		err = ErrNotOurs
	case disk.Attached:
		err = &fault.Error{Kind: fault.WrongState, Operation: "remove disk", Detail: "it is attached to a server"}
	default:
		err = f.disks.DeleteDisk(ctx, id)
	}
	if err == nil || errors.Is(err, fault.NotFound) {
		f.forgetDisk(id)
	}
	if !errors.Is(err, fault.Denied) && !errors.Is(err, ErrNotOurs) {
		return err
	}
	refused := "prove ownership"
	if call, ok := errors.AsType[*fault.Error](err); ok {
		refused = call.Operation
	}
	f.meter.Count(ctx, ports.DisksLeftBehind, map[string]string{"disk": string(id), "operation": refused})
	f.leftBehind.Store(id, true)
	return &LeftBehindError{Disk: id, Err: err}
}

// ForgetDeletedDisks drops the metric series of each disk that was left behind, and
// that someone has deleted since. It asks UpCloud only about those missing from the listing.
func (f *Fleet) ForgetDeletedDisks(ctx context.Context, listed []server.Disk) {
	for key := range f.leftBehind.Range {
		id, _ := key.(server.DiskID)
		if slices.ContainsFunc(listed, func(disk server.Disk) bool { return disk.ID == id }) {
			continue
		}
		if _, err := f.disks.GetDisk(ctx, id); errors.Is(err, fault.NotFound) {
			f.forgetDisk(id)
		}
	}
}

func (f *Fleet) forgetDisk(id server.DiskID) {
	f.leftBehind.Delete(id)
	f.meter.RemoveDiskSeries(id)
}

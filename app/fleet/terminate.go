package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// LeftBehindError means that the server is gone, but its root disk cannot be
// deleted until someone steps in.
type LeftBehindError struct {
	Disk server.DiskID
	Err  error
}

func (e *LeftBehindError) Error() string {
	return fmt.Sprintf("root disk %s is left behind and still billed: %v", e.Disk, e.Err)
}

func (e *LeftBehindError) Unwrap() error { return e.Err }

// Terminate takes the next steps towards removing a member, and never waits.
// Call it until it reports that both server and root disk are gone.
func (f *Fleet) Terminate(ctx context.Context, m Member) (gone bool, err error) {
	err = f.config.Tracer.Trace(ctx, "terminate", m.attributes(), func(ctx context.Context) error {
		if gone, err = f.removeServer(ctx, m); gone {
			gone, err = f.removeRootDisks(ctx, m)
		}
		// It was busy with something else, which the next call will see.
		if errors.Is(err, fault.WrongState) {
			return nil
		}
		return err
	})
	return gone, err
}

func (f *Fleet) removeServer(ctx context.Context, m Member) (gone bool, err error) {
	s, err := f.serverOf(ctx, m)
	if err == nil {
		switch s.NextStep() {
		case server.Stop:
			err = f.config.Servers.StopServer(ctx, s.ID, server.StopTimeout)
		case server.Delete:
			if err = f.config.Servers.DeleteServer(ctx, s.ID); err == nil {
				// Accepted is not done: only a 404 says that the bill has stopped.
				_, err = f.config.Servers.GetServer(ctx, s.ID)
			}
		case server.Wait:
		}
	}
	if errors.Is(err, fault.NotFound) {
		return true, nil
	}
	return false, err
}

func (f *Fleet) removeRootDisks(ctx context.Context, m Member) (gone bool, err error) {
	ids := []server.DiskID{m.RootDisk}
	if m.RootDisk == "" {
		listed, err := f.config.Disks.ListDisks(ctx, f.config.Owner.RootDiskOf(m.Claim))
		if err != nil {
			return false, err
		}
		ids = nil
		for _, disk := range listed {
			ids = append(ids, disk.ID)
		}
	}
	for _, id := range ids {
		switch err := f.removeRootDisk(ctx, m.Claim, id); {
		case errors.Is(err, fault.Denied), errors.Is(err, ErrNotOurs):
			return true, &LeftBehindError{Disk: id, Err: err}
		case err != nil && !errors.Is(err, fault.NotFound):
			return false, err
		}
	}
	return true, nil
}

// removeRootDisk checks the labels first: the ID comes from an annotation, which anyone could point at a data volume.
func (f *Fleet) removeRootDisk(ctx context.Context, claim server.Claim, id server.DiskID) error {
	disk, err := f.config.Disks.GetDisk(ctx, id)
	if err != nil {
		return err
	}
	if !disk.Labels.Contain(f.config.Owner.RootDiskOf(claim)) {
		return ErrNotOurs
	}
	return f.config.Disks.DeleteDisk(ctx, id)
}

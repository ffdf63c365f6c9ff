package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// LeftBehindError means that a root disk cannot be deleted until someone steps in.
type LeftBehindError struct {
	Disk server.DiskID
	Err  error
}

func (e *LeftBehindError) Error() string {
	return fmt.Sprintf("root disk %s is left behind and still billed: %v; delete it in UpCloud, or let the token's account delete storage", e.Disk, e.Err)
}

func (e *LeftBehindError) Unwrap() error { return e.Err }

// Terminate takes the next steps towards removing a member, and never waits.
// Call it until it reports that both server and root disk are gone. It fails with
// fault.WrongState while UpCloud is busy with either.
func (f *Fleet) Terminate(ctx context.Context, m server.Member) (gone bool, err error) {
	err = f.config.Tracer.Trace(ctx, "terminate", attributes(m), func(ctx context.Context) error {
		s, getErr := f.serverOf(ctx, m)
		if getErr == nil {
			// The last chance to tell the root disk of a server that was never adopted. A refusal must not keep the server billed.
			root, markErr := f.markRootDisk(ctx, s, m.Claim)
			if m.RootDisk = cmp.Or(m.RootDisk, root.ID); markErr != nil && fault.IsTransient(markErr) {
				return markErr
			}
		}
		if gone, err = f.step(ctx, s, getErr); gone {
			gone, err = f.removeRootDisks(ctx, m)
		}
		return err
	})
	return gone, err
}

// RemoveServer is Terminate for a server of ours that has no claim. It leaves the disks.
func (f *Fleet) RemoveServer(ctx context.Context, id server.ID) (gone bool, err error) {
	s, err := f.Get(ctx, id)
	return f.step(ctx, s, err)
}

// step acts on the outcome of asking for a server.
func (f *Fleet) step(ctx context.Context, s server.Server, err error) (gone bool, _ error) {
	if err == nil {
		switch s.NextStep() {
		case server.Stop:
			err = f.config.Servers.StopServer(ctx, s.ID, server.StopTimeout)
		case server.Delete:
			if err = f.config.Servers.DeleteServer(ctx, s.ID); err == nil {
				unused := time.Until(f.config.Period.End(s.Created, time.Now()))
				f.config.Meter.Add(ctx, ports.UnusedPaidSeconds, unused.Seconds(), map[string]string{"nodepool": s.Labels.Pool()})
				// Accepted is not done: only a 404 says that the bill has stopped.
				_, err = f.config.Servers.GetServer(ctx, s.ID)
			}
		case server.Wait:
			err = &fault.Error{Kind: fault.WrongState, Operation: "remove server", Detail: "UpCloud has it in state " + string(s.State)}
		}
	}
	if errors.Is(err, fault.NotFound) {
		return true, nil
	}
	return false, err
}

func (f *Fleet) removeRootDisks(ctx context.Context, m server.Member) (gone bool, err error) {
	proof, ids := f.config.Owner.RootDiskOf(m.Claim), []server.DiskID{m.RootDisk}
	if m.RootDisk == "" {
		listed, err := f.config.Disks.ListDisks(ctx, proof)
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
		if err := f.RemoveRootDisk(ctx, id, proof); err != nil && !errors.Is(err, fault.NotFound) {
			_, leftBehind := errors.AsType[*LeftBehindError](err)
			return leftBehind, err
		}
	}
	return true, nil
}

// RemoveRootDisk deletes a disk if it is detached and has the labels given as
// proof. Its ID may come from an annotation, which anyone could point at a data volume.
func (f *Fleet) RemoveRootDisk(ctx context.Context, id server.DiskID, proof server.Labels) error {
	disk, err := f.config.Disks.GetDisk(ctx, id)
	switch {
	case err != nil:
	case !disk.Labels.Contain(proof):
		err = ErrNotOurs
	case disk.Attached:
		err = &fault.Error{Kind: fault.WrongState, Operation: "remove disk", Detail: "it is attached to a server"}
	default:
		err = f.config.Disks.DeleteDisk(ctx, id)
	}
	if !errors.Is(err, fault.Denied) && !errors.Is(err, ErrNotOurs) {
		return err
	}
	refused := "prove ownership"
	if call, ok := errors.AsType[*fault.Error](err); ok {
		refused = call.Operation
	}
	f.config.Meter.Count(ctx, ports.DisksLeftBehind, map[string]string{"disk": string(id), "operation": refused})
	return &LeftBehindError{Disk: id, Err: err}
}

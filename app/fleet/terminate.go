package fleet

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Terminate takes the next step of a teardown: stop the server, delete it, delete its root disk.
// It never waits, so call it until it reports that both are gone. It fails with
// fault.WrongState while UpCloud is busy with either.
func (f *Fleet) Terminate(ctx context.Context, m server.Member, drain server.Drain) (gone bool, err error) {
	t, found := f.teardownOf(m.Server)
	if !found || t.claimUID != m.Claim.UID {
		t = teardown{claimUID: m.Claim.UID}
	}
	t.drain = max(t.drain, drain)
	err = f.tracer.Trace(ctx, "terminate", attributes(m), func(ctx context.Context) error {
		gone, err = f.terminate(ctx, m, t)
		return err
	})
	return gone, err
}

func (f *Fleet) terminate(ctx context.Context, m server.Member, t teardown) (gone bool, err error) {
	if t.done {
		return true, t.leftBehind
	}

	serverGone, err := f.terminateServer(ctx, m, &t)
	if !serverGone {
		// After any error but a wait for UpCloud, the next step starts with a GET.
		if t.server.ID != "" && (err == nil || errors.Is(err, fault.WrongState)) {
			f.teardowns.Set(m.Server, t, unfinishedMaxAge)
		} else {
			f.teardowns.Delete(m.Server)
		}
		return false, err
	}

	if t.drain != server.NotDrained && !t.firstStoppedAt.IsZero() {
		f.times.add(time.Since(t.firstStoppedAt))
	}
	m.Claim = t.server.AsLabelled(m.Claim)
	m.RootDisk = cmp.Or(m.RootDisk, t.rootDisk)
	finished, err := f.removeRootDisks(ctx, m)
	if !finished {
		f.teardowns.Delete(m.Server)
		return false, err
	}
	t.done = true
	t.leftBehind = err
	f.teardowns.Set(m.Server, t, finishedMaxAge)
	return true, err
}

func (f *Fleet) terminateServer(ctx context.Context, m server.Member, t *teardown) (gone bool, err error) {
	current, err := f.refresh(ctx, m, t)
	if err != nil {
		return goneIfNotFound(err)
	}
	if !current || t.isStopping() {
		return false, nil
	}
	gone, err = f.stopOrDelete(ctx, t.server, t.server.StopMode(t.drain, t.rootDisk))
	t.recordStep(err)
	return gone, err
}

// RemoveServer takes the next step in removing an orphaned server. It labels the
// root disk and leaves it, for garbage collection to delete.
func (f *Fleet) RemoveServer(ctx context.Context, id server.ID) (gone bool, err error) {
	s, err := f.fetch(ctx, id)
	if err != nil {
		return goneIfNotFound(err)
	}
	if _, err := f.labelRootDiskBeforeRemoval(ctx, s, s.Claim()); err != nil {
		return false, err
	}
	return f.stopOrDelete(ctx, s, server.SoftStop)
}

// stopOrDelete depends on the state alone, so a teardown can resume at any point. The root disk is deleted
// in a separate call, because UpCloud's option to delete disks with a server also deletes attached data volumes.
func (f *Fleet) stopOrDelete(ctx context.Context, s server.Server, mode server.StopMode) (gone bool, err error) {
	switch s.State {
	case server.Started:
		return goneIfNotFound(f.servers.StopServer(ctx, s.ID, mode))
	case server.Stopped:
		if err := f.servers.DeleteServer(ctx, s.ID); err != nil {
			return goneIfNotFound(err)
		}
		unused := time.Until(f.hold.Period().End(s.Created, time.Now()))
		f.meter.Add(ctx, ports.UnusedPaidSeconds, unused.Seconds(), map[string]string{"nodepool": s.Labels.Pool()})
		// UpCloud may finish the deletion later. Only a 404 shows that billing has stopped.
		_, err = f.servers.GetServer(ctx, s.ID)
		return goneIfNotFound(err)
	default:
		return false, wrongState("remove server", s)
	}
}

func goneIfNotFound(err error) (gone bool, _ error) {
	if errors.Is(err, fault.NotFound) {
		return true, nil
	}
	return false, err
}

// labelRootDiskBeforeRemoval covers a server that was never taken over. Once the server is deleted,
// an unlabelled root disk cannot be distinguished from a data volume.
func (f *Fleet) labelRootDiskBeforeRemoval(ctx context.Context, s server.Server, claim server.Claim) (server.DiskID, error) {
	root, err := f.labelRootDisk(ctx, s, claim)
	if err != nil && fault.IsTransient(err) {
		return "", err
	}
	return root.ID, nil // A permanent failure must not keep the server billed.
}

func wrongState(operation string, s server.Server) error {
	return &fault.Error{Kind: fault.WrongState, Operation: operation, Detail: "UpCloud reports that it is in state " + string(s.State)}
}

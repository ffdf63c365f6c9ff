package fleet

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Core calls Delete and Get every few seconds for each terminating node. Most of those calls are answered from the progress
// in memory and from the shared listing. After a restart, a teardown starts again with a GET.

const (
	// unfinishedMaxAge is how long a teardown is cached after a step. Core takes one every five seconds.
	unfinishedMaxAge = 20 * time.Second
	// finishedMaxAge is longer than core keeps asking about a server that is gone.
	finishedMaxAge = 10 * time.Minute
)

// teardown is the progress of one server's removal.
type teardown struct {
	claimUID string
	// server is as it was last seen. It is the zero value before the first GET.
	server   server.Server
	rootDisk server.DiskID
	// calledAt is the time of the last call to UpCloud about this server alone.
	calledAt time.Time
	drain    server.Drain
	// stoppedAt is when UpCloud accepted the latest stop.
	firstStoppedAt, stoppedAt time.Time
	// done is set once the server is gone. The root disk is then gone too, unless leftBehind says why not.
	done       bool
	leftBehind error
}

// isStopping reports whether a stop is under way. The state stays "started" for a while, and a second stop might restart the timeout.
func (t *teardown) isStopping() bool {
	return t.server.State == server.Started && time.Since(t.stoppedAt) < server.StopTimeout
}

// recordStep takes the error of the step that the server's state required.
func (t *teardown) recordStep(err error) {
	state := t.server.State
	if state == server.Started || state == server.Stopped {
		t.calledAt = time.Now()
	}
	if state == server.Started && err == nil {
		t.stoppedAt = time.Now()
		t.firstStoppedAt = cmp.Or(t.firstStoppedAt, t.stoppedAt)
	}
}

// refresh updates t.server. It starts with a GET, and then uses the shared listing whenever that shows the server.
// It reports false while the listing is older than the last call about the server.
func (f *Fleet) refresh(ctx context.Context, m server.Member, t *teardown) (current bool, err error) {
	if t.server.ID == "" {
		return true, f.refreshByID(ctx, m, t)
	}
	listing := f.inventory.Recent(ctx)
	if listing.Err == nil && !listing.Began.After(t.calledAt) {
		return false, nil
	}
	i := slices.IndexFunc(listing.Servers, func(s server.Server) bool { return s.ID == m.Server && f.owner.OwnsFor(s, m.Claim) })
	if i < 0 {
		return true, f.refreshByID(ctx, m, t)
	}
	t.server = listing.Servers[i]
	if t.drain == server.Drained && t.server.State == server.Started && !t.isStopping() {
		return true, f.refreshByID(ctx, m, t) // The kind of stop depends on the disks, which a listing does not show.
	}
	return true, nil
}

func (f *Fleet) refreshByID(ctx context.Context, m server.Member, t *teardown) error {
	s, err := f.serverOf(ctx, m)
	if err != nil {
		return err
	}
	rootDisk, err := f.labelRootDiskBeforeRemoval(ctx, s, m.Claim)
	if err != nil {
		return err
	}
	t.server = s
	t.rootDisk = rootDisk
	t.calledAt = time.Now()
	return nil
}

func (f *Fleet) teardownOf(id server.ID) (_ teardown, found bool) {
	cached, _ := f.teardowns.Get(id)
	t, found := cached.(teardown)
	return t, found
}

// TeardownTimes holds how long the latest teardowns of drained nodes took. It is safe for concurrent use.
// It is stored as a list of nanoseconds.
type TeardownTimes struct {
	state.Guarded[billing.Durations]
}

// Latest returns them, oldest first.
func (t *TeardownTimes) Latest() billing.Durations { return slices.Clone(t.Get()) }

func (t *TeardownTimes) add(took time.Duration) {
	t.Lock()
	defer t.Unlock()
	t.Value = t.Value.With(took.Round(time.Second))
}

package fleet

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Core calls Delete and Get every few seconds for each terminating node. This file answers most of
// those calls from memory and from the shared listing. It only saves calls to UpCloud: after a
// restart, a teardown starts again with a GET.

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
	expiresAt  time.Time
}

// isStopping reports whether a stop is under way. The state stays "started" for a while, and a second stop might restart the timeout.
func (t *teardown) isStopping() bool {
	return t.server.NextStep() == server.Stop && time.Since(t.stoppedAt) < server.StopTimeout
}

// recordStep takes the error of the step that the server's state required.
func (t *teardown) recordStep(err error) {
	step := t.server.NextStep()
	if step != server.Wait {
		t.calledAt = time.Now()
	}
	if step == server.Stop && err == nil {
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
	i := slices.IndexFunc(listing.Servers, func(s server.Server) bool { return s.ID == m.Server && f.config.Owner.OwnsFor(s, m.Claim) })
	if i < 0 {
		return true, f.refreshByID(ctx, m, t)
	}
	t.server = listing.Servers[i]
	if t.drain == server.Drained && t.server.NextStep() == server.Stop && !t.isStopping() {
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

// teardownCache is safe for concurrent use.
type teardownCache struct {
	mu       sync.Mutex
	byServer map[server.ID]teardown
}

func (c *teardownCache) get(id server.ID) (_ teardown, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.byServer[id]
	return t, time.Now().Before(t.expiresAt)
}

// resume returns the cached teardown of the NodeClaim's server, or a new one.
func (c *teardownCache) resume(m server.Member) teardown {
	if t, found := c.get(m.Server); found && t.claimUID == m.Claim.UID {
		return t
	}
	return teardown{claimUID: m.Claim.UID}
}

// saveUnfinished caches a teardown that only waits for UpCloud. After any other error, the next step starts with a GET.
func (c *teardownCache) saveUnfinished(id server.ID, t teardown, err error) {
	if t.server.ID == "" || err != nil && !errors.Is(err, fault.WrongState) {
		c.forget(id)
		return
	}
	c.save(id, t, unfinishedMaxAge)
}

func (c *teardownCache) saveFinished(id server.ID, t teardown, leftBehind error) {
	t.done = true
	t.leftBehind = leftBehind
	c.save(id, t, finishedMaxAge)
}

func (c *teardownCache) save(id server.ID, t teardown, maxAge time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	maps.DeleteFunc(c.byServer, func(_ server.ID, other teardown) bool { return !now.Before(other.expiresAt) })
	t.expiresAt = now.Add(maxAge)
	c.byServer[id] = t
}

func (c *teardownCache) forget(id server.ID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byServer, id)
}

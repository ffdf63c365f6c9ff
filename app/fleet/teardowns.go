package fleet

import (
	"maps"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// attended is how long a teardown counts as under way after a step. Core takes one every five seconds.
	attended = 20 * time.Second
	// remembered outlasts the last questions about a server that is gone.
	remembered = 10 * time.Minute
)

// teardown is how far the removal of one server has got.
type teardown struct {
	claimUID string
	// server is as it was last seen, and root is the disk that it then showed.
	server server.Server
	root   server.DiskID
	// actedAt is when UpCloud was last asked or told anything about this server alone.
	actedAt, steppedAt time.Time
	// stoppedAt is when UpCloud accepted the stop.
	stoppedAt time.Time
	// done is set once the server is gone, and the root disk too unless leftBehind says why not.
	done       bool
	leftBehind error
}

// teardowns spares UpCloud the questions that core repeats while it waits.
// It only saves calls: after a restart, a teardown starts over from a GET.
type teardowns struct {
	mu       sync.Mutex
	byServer map[server.ID]teardown
}

func (t teardown) holds() bool {
	if t.done {
		return time.Since(t.steppedAt) < remembered
	}
	return time.Since(t.steppedAt) < attended
}

func (t *teardowns) of(id server.ID) (_ teardown, found bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	progress := t.byServer[id]
	return progress, progress.holds()
}

func (t *teardowns) note(id server.ID, progress teardown) {
	t.mu.Lock()
	defer t.mu.Unlock()
	maps.DeleteFunc(t.byServer, func(_ server.ID, other teardown) bool { return !other.holds() })
	progress.steppedAt = time.Now()
	t.byServer[id] = progress
}

func (t *teardowns) forget(id server.ID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.byServer, id)
}

package fleet

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// ErrStopped means that a server is powered off, and so cannot be restarted.
var ErrStopped = errors.New("it has been stopped")

// restartTime is longer than a stop and a boot together.
const restartTime = 5 * time.Minute

// Reboot restarts a NodeClaim's server. It is safe to repeat while the restart is under way.
// It fails with fault.WrongState while the server is busy with anything else, such as attaching a volume.
func (f *Fleet) Reboot(ctx context.Context, m server.Member) error {
	return f.tracer.Trace(ctx, "reboot", attributes(m), func(ctx context.Context) error {
		// The server's state does not show a restart.
		_, isRestarting := f.restarts.Get(m.Server)
		switch s, err := f.serverOf(ctx, m); {
		case err != nil:
			return err
		case s.State == server.Stopped:
			return fmt.Errorf("server %s: %w", s.ID, ErrStopped)
		case s.State == server.Maintenance && isRestarting:
			return nil
		case s.State != server.Started:
			return wrongState("restart server", s)
		}
		err := f.servers.RestartServer(ctx, m.Server, server.StopTimeout)
		if err == nil || !fault.HadNoEffect(err) {
			f.restarts.Set(m.Server, true, restartTime)
		}
		return err
	})
}

package testenv

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// FaultInjector fails one of the calls that a use case makes through its ports.
type FaultInjector struct {
	// at is the number of the call to fail, counted from 1. The zero FaultInjector fails no call.
	at, calls int
	// after lets the call take effect. crash also fails every later call, until Restart.
	after, crash bool
	crashed      bool
}

// ForEachFault runs the test once without a fault. It then runs it once for each kind of fault at each call
// that the first run made. Each run has its own synctest bubble.
func ForEachFault(t *testing.T, test func(*testing.T, *FaultInjector)) {
	t.Helper()
	var none FaultInjector
	synctest.Test(t, func(t *testing.T) { test(t, &none) })
	if none.calls == 0 {
		t.Fatal("the use case made no call")
	}
	for call := range none.calls {
		for _, injector := range []FaultInjector{{}, {after: true}, {crash: true}, {crash: true, after: true}} {
			injector.at = call + 1
			t.Run(fmt.Sprintf("call=%d,after=%t,crash=%t", injector.at, injector.after, injector.crash), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(t, &injector) })
				if injector.calls < injector.at {
					t.Error("the fault was never injected")
				}
			})
		}
	}
}

// Restart reports whether the process had crashed, and lets calls through again.
func (injector *FaultInjector) Restart() (crashed bool) {
	crashed = injector.crashed
	injector.crashed = false
	return crashed
}

func (injector *FaultInjector) do(call func() error) error {
	if injector.crashed {
		return fault.Outage
	}
	injector.calls++
	if injector.calls != injector.at {
		return call()
	}
	if injector.after {
		_ = call()
	}
	injector.crashed = injector.crash
	return fault.Outage
}

func fetch[T any](injector *FaultInjector, call func() (T, error)) (result T, err error) {
	err = injector.do(func() (err error) { result, err = call(); return err })
	if err != nil {
		var none T
		return none, err
	}
	return result, nil
}

// FaultyPorts wraps the ports for launch and termination with a FaultInjector. It embeds none of them, so that
// a new method cannot bypass the injector.
type FaultyPorts struct {
	FaultInjector *FaultInjector
	*upcloud.Client
	Attempts    ports.Attempts
	Credentials ports.Credentials
}

// CreateServer implements ports.Servers.
func (s FaultyPorts) CreateServer(ctx context.Context, spec server.Spec) (server.Server, error) {
	return fetch(s.FaultInjector, func() (server.Server, error) { return s.Client.CreateServer(ctx, spec) })
}

// GetServer implements ports.Servers.
func (s FaultyPorts) GetServer(ctx context.Context, id server.ID) (server.Server, error) {
	return fetch(s.FaultInjector, func() (server.Server, error) { return s.Client.GetServer(ctx, id) })
}

// ListServers implements ports.Servers.
func (s FaultyPorts) ListServers(ctx context.Context, labels server.Labels) ([]server.Server, error) {
	return fetch(s.FaultInjector, func() ([]server.Server, error) { return s.Client.ListServers(ctx, labels) })
}

// StopServer implements ports.Servers.
func (s FaultyPorts) StopServer(ctx context.Context, id server.ID, mode server.StopMode) error {
	return s.FaultInjector.do(func() error { return s.Client.StopServer(ctx, id, mode) })
}

// RestartServer implements ports.Servers.
func (s FaultyPorts) RestartServer(ctx context.Context, id server.ID, timeout time.Duration) error {
	return s.FaultInjector.do(func() error { return s.Client.RestartServer(ctx, id, timeout) })
}

// DeleteServer implements ports.Servers.
func (s FaultyPorts) DeleteServer(ctx context.Context, id server.ID) error {
	return s.FaultInjector.do(func() error { return s.Client.DeleteServer(ctx, id) })
}

// SetServerLabels implements ports.Servers.
func (s FaultyPorts) SetServerLabels(ctx context.Context, id server.ID, labels server.Labels) error {
	return s.FaultInjector.do(func() error { return s.Client.SetServerLabels(ctx, id, labels) })
}

// GetDisk implements ports.Disks.
func (s FaultyPorts) GetDisk(ctx context.Context, id server.DiskID) (server.Disk, error) {
	return fetch(s.FaultInjector, func() (server.Disk, error) { return s.Client.GetDisk(ctx, id) })
}

// ListDisks implements ports.Disks.
func (s FaultyPorts) ListDisks(ctx context.Context, labels server.Labels) ([]server.Disk, error) {
	return fetch(s.FaultInjector, func() ([]server.Disk, error) { return s.Client.ListDisks(ctx, labels) })
}

// DeleteDisk implements ports.Disks.
func (s FaultyPorts) DeleteDisk(ctx context.Context, id server.DiskID) error {
	return s.FaultInjector.do(func() error { return s.Client.DeleteDisk(ctx, id) })
}

// SetDiskLabels implements ports.Disks.
func (s FaultyPorts) SetDiskLabels(ctx context.Context, id server.DiskID, labels server.Labels) error {
	return s.FaultInjector.do(func() error { return s.Client.SetDiskLabels(ctx, id, labels) })
}

// Last implements ports.Attempts.
func (s FaultyPorts) Last(ctx context.Context, claim server.Claim) (server.Attempt, error) {
	return fetch(s.FaultInjector, func() (server.Attempt, error) { return s.Attempts.Last(ctx, claim) })
}

// Replace implements ports.Attempts.
func (s FaultyPorts) Replace(ctx context.Context, claim server.Claim, previous, next server.Attempt) error {
	return s.FaultInjector.do(func() error { return s.Attempts.Replace(ctx, claim, previous, next) })
}

// Issue implements ports.Credentials.
func (s FaultyPorts) Issue(ctx context.Context, claim server.Claim) (join.Credential, error) {
	return fetch(s.FaultInjector, func() (join.Credential, error) { return s.Credentials.Issue(ctx, claim) })
}

// Revoke implements ports.Credentials.
func (s FaultyPorts) Revoke(ctx context.Context, tokenID string) error {
	return s.FaultInjector.do(func() error { return s.Credentials.Revoke(ctx, tokenID) })
}

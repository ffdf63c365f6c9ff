package upcloudtest

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"
)

// ErrShutdown is the cause with which a guest's context ends at an ACPI shutdown.
var ErrShutdown = errors.New("the server is shutting down")

// ErrPowerCut is the cause with which a guest's context ends at a hard stop.
var ErrPowerCut = errors.New("the server has lost its power")

// StopServer shuts a server down from outside, as a person or a spot reclaim would. The server is stopped, not deleted.
func (c *Cloud) StopServer(uuid string) error {
	return c.onStarted(uuid, func(m *machine) {
		c.record(Interrupted, m.UUID, m.Server)
		c.shutDown(m, c.config.Timing.Stop, c.markStopped)
	})
}

// StartServer starts a stopped server from outside.
func (c *Cloud) StartServer(uuid string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.server(uuid)
	if m == nil || m.State != stateStopped {
		return fmt.Errorf("server %s is not stopped", uuid)
	}
	m.State = stateMaintenance
	c.after(c.config.Timing.Boot, func() { c.powerOn(m) })
	return nil
}

// DeleteServer deletes a server from outside, in any state. Its disks are kept.
func (c *Cloud) DeleteServer(uuid string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.server(uuid)
	if m == nil {
		return fmt.Errorf("server %s does not exist", uuid)
	}
	c.record(Interrupted, m.UUID, m.Server)
	c.remove(m, false)
	return nil
}

// Maintain keeps a server in maintenance for a while. Its guest keeps running, as in a live migration.
func (c *Cloud) Maintain(uuid string, length time.Duration) error {
	return c.holdIn(stateMaintenance, uuid, length)
}

// Break keeps a server in the state "error" for the given time. The server then returns to "started".
func (c *Cloud) Break(uuid string, length time.Duration) error {
	return c.holdIn(stateError, uuid, length)
}

func (c *Cloud) holdIn(state, uuid string, length time.Duration) error {
	return c.onStarted(uuid, func(m *machine) {
		m.State = state
		c.after(length, func() { m.State = stateStarted })
	})
}

// ErrNotRunning is the answer to a fault that needs a started server.
var ErrNotRunning = errors.New("is not running")

func (c *Cloud) onStarted(uuid string, act func(*machine)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m := c.server(uuid)
	if m == nil || m.State != stateStarted {
		return fmt.Errorf("server %s %w", uuid, ErrNotRunning)
	}
	act(m)
	return nil
}

type stopRequest struct {
	Type    string `json:"stop_type"`
	Timeout json.Number
}

func (c *Cloud) stopServer(m *machine, r request) answer {
	reply := c.handleStop(m, r, "stop_server", c.markStopped)
	if reply.status == http.StatusOK {
		m.looksStartedUntil = time.Now().Add(c.hardStopTime() / 3)
	}
	return reply
}

// restartServer passes through the state "stopped". UpCloud is not known to do this, but a client must handle it.
func (c *Cloud) restartServer(m *machine, r request) answer {
	return c.handleStop(m, r, "restart_server", func(m *machine) {
		m.State = stateStopped
		c.record(ServerRestarted, m.UUID, m.Server)
		c.after(c.config.Timing.Boot, func() { c.powerOn(m) })
	})
}

func (c *Cloud) handleStop(m *machine, r request, wrapper string, then func(*machine)) answer {
	var body map[string]stopRequest
	_ = json.Unmarshal(r.body, &body) // Already validated against the OpenAPI description.
	if seconds, err := body[wrapper].Timeout.Int64(); err == nil && (seconds < 1 || seconds > 600) {
		return refuse(http.StatusBadRequest, "TIMEOUT_INVALID", "The timeout is invalid.")
	}
	if m.State != stateStarted {
		return wrongState(m)
	}
	reply := answer{http.StatusOK, c.details(m)} // Still says "started".
	takes := c.config.Timing.Stop
	if body[wrapper].Type == "hard" {
		c.cutPower(m)
		takes = c.hardStopTime()
	}
	c.shutDown(m, takes, then)
	return reply
}

func (c *Cloud) hardStopTime() time.Duration {
	return cmp.Or(c.config.Timing.HardStop, c.config.Timing.Stop)
}

func (c *Cloud) cutPower(m *machine) {
	c.record(PowerCut, m.UUID, m.Server)
	if slices.ContainsFunc(c.storages, func(s *Storage) bool { return s.IsData && s.Server == m.UUID }) {
		c.record(PowerCutWithVolume, m.UUID, m.Server)
	}
	m.powerOff(ErrPowerCut)
}

func (c *Cloud) powerOn(m *machine) {
	if c.server(m.UUID) == nil {
		return
	}
	m.State = stateStarted
	c.record(ServerStarted, m.UUID, m.Server)
	if c.config.Guest != nil {
		var ctx context.Context
		ctx, m.powerOff = context.WithCancelCause(c.closing)
		booted := m.Server
		c.background(func() { c.config.Guest(ctx, booted) })
	}
}

func (c *Cloud) shutDown(m *machine, takes time.Duration, then func(*machine)) {
	m.State = stateMaintenance
	m.powerOff(ErrShutdown)
	c.after(takes+c.trouble.SlowStop, func() { then(m) })
}

func (c *Cloud) markStopped(m *machine) {
	m.State = stateStopped
	c.record(ServerStopped, m.UUID, m.Server)
}

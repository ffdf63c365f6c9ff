// Package launch gives a NodeClaim exactly one server.
//
// A launch is Find, and then Create if there is no server yet. UpCloud has no
// idempotency key, so each create request is first recorded on the NodeClaim.
// A launch can therefore be interrupted at any point, and repeated.
package launch

import (
	"context"
	"errors"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/inventory"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// maxInFlight keeps a burst of NodeClaims from queuing at the rate limit until their calls time out.
const maxInFlight = 64

var (
	// ErrAwaitingServer means that an earlier create request may have made a server that is not listed yet.
	ErrAwaitingServer = errors.New("an earlier create request may have made a server")
	// ErrNoPlan means insufficient capacity: no plan that the NodeClaim allows is available now.
	ErrNoPlan = errors.New("no plan that fits is available")
	// ErrBlocked means that the NodeClaim has no server, and that every launch of its NodeClass would fail now.
	ErrBlocked = errors.New("no server can be created")
)

// Config is what a Launcher needs.
type Config struct {
	Owner       server.Owner
	Servers     ports.Servers
	Attempts    ports.Attempts
	Credentials ports.Credentials
	UserData    ports.UserData
	// Unavailable is the unavailable offerings.
	Unavailable *catalog.UnavailableOfferings
	Quota       *catalog.Quota
	Tracer      ports.Tracer
	// Ledger enforces the spend limits. It may be nil.
	Ledger *spending.Ledger
}

// Result is the NodeClaim's server.
type Result struct {
	Server   server.Server
	RootDisk server.Disk
	// Attempt is the one that made the server.
	Attempt server.Attempt
	// Found is set if Find found the server, which an earlier launch made.
	Found bool
	// Rejections are the create requests that UpCloud rejected. They are set on failure too.
	Rejections []Refusal
	// Admission says whether the server was allowed to exceed a spend limit.
	Admission spend.Admission
}

// Refusal is a rejected create request. It certainly made no server.
type Refusal struct {
	Plan string
	Err  error
}

// Launcher launches servers. It is safe for concurrent use.
type Launcher struct {
	config    Config
	inventory inventory.Inventory
	inFlight  chan struct{}
}

// New returns a Launcher.
func New(config Config) *Launcher {
	return &Launcher{config: config, inventory: inventory.New(config.Servers, config.Owner), inFlight: make(chan struct{}, maxInFlight)}
}

// Acquire waits until one more launch may run. Call it before Find, and call release when the launch has ended.
func (l *Launcher) Acquire(ctx context.Context) (release func(), err error) {
	select {
	case l.inFlight <- struct{}{}:
		return func() { <-l.inFlight }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

package fleet

import (
	"context"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// listingMaxAge is just under the five seconds between Karpenter core's polls of a terminating NodeClaim.
const listingMaxAge = 4 * time.Second

// Listing is the result of listing all of the owner's servers. It is shared, and must not be changed.
type Listing struct {
	Began   time.Time
	Servers []server.Server
	// Err is shared too, so that waiting callers do not each repeat a failed call.
	Err error

	ended time.Time
}

// Inventory lets all callers share one listing of the cluster's servers, so that the calls to UpCloud do not grow with the fleet.
// A server that is missing from a listing may still exist. It is safe for concurrent use.
type Inventory struct {
	servers ports.Servers
	owner   server.Owner
	// latest also acts as a lock: the goroutine that received the value holds it. Unlike with a mutex, a caller
	// can stop waiting when its context is cancelled.
	latest chan Listing
}

// NewInventory returns an Inventory of the owner's servers.
func NewInventory(servers ports.Servers, owner server.Owner) Inventory {
	latest := make(chan Listing, 1)
	latest <- Listing{}
	return Inventory{servers, owner, latest}
}

// Recent returns a listing that is a few seconds old at most.
func (i Inventory) Recent(ctx context.Context) Listing {
	return i.shared(ctx, Listing.isRecent)
}

// RecentSince is Recent for a listing that began after the given time. It takes a failed one only if that began after this call.
func (i Inventory) RecentSince(ctx context.Context, since time.Time) Listing {
	asked := time.Now()
	return i.shared(ctx, func(l Listing) bool {
		return l.Began.After(asked) || l.Err == nil && l.Began.After(since) && l.isRecent()
	})
}

func (l Listing) isRecent() bool { return time.Since(l.ended) < listingMaxAge }

func (i Inventory) shared(ctx context.Context, usable func(Listing) bool) Listing {
	var last Listing
	select {
	case last = <-i.latest:
		defer func() { i.latest <- last }()
	case <-ctx.Done():
		return Listing{Err: ctx.Err()}
	}
	if usable(last) {
		return last
	}
	next := Listing{Began: time.Now()}
	next.Servers, next.Err = i.servers.ListServers(ctx, i.owner.Fleet())
	next.ended = time.Now()
	if ctx.Err() == nil {
		last = next
	}
	return next
}

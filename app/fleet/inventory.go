package fleet

import (
	"context"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// listingMaxAge is just under the five seconds between core's polls of a teardown.
const listingMaxAge = 4 * time.Second

// listing is one answer about the whole fleet. A failure is shared too, so that callers do not queue to repeat it.
type listing struct {
	began, ended time.Time
	servers      []server.Server
	err          error
}

// inventory lets all who ask within a few seconds share one listing.
type inventory struct {
	list func(context.Context) ([]server.Server, error)
	// latest is a lock that a context can give up on: whoever has received the value holds it.
	latest chan listing
}

func newInventory(list func(context.Context) ([]server.Server, error)) inventory {
	latest := make(chan listing, 1)
	latest <- listing{}
	return inventory{list, latest}
}

func (i inventory) recent(ctx context.Context) listing {
	var last listing
	select {
	case last = <-i.latest:
		defer func() { i.latest <- last }()
	case <-ctx.Done():
		return listing{err: ctx.Err()}
	}
	if time.Since(last.ended) < listingMaxAge {
		return last
	}
	next := listing{began: time.Now()}
	next.servers, next.err = i.list(ctx)
	if next.ended = time.Now(); ctx.Err() == nil {
		last = next
	}
	return next
}

// Inventory returns our servers as UpCloud listed them a few seconds ago at most. Absence from it proves nothing.
func (f *Fleet) Inventory(ctx context.Context) ([]server.Server, error) {
	recent := f.inventory.recent(ctx)
	return slices.Clone(recent.servers), recent.err
}

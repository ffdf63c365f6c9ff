package launch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// find returns the NodeClaim's server, or proves that it has none. It fails with ErrAwaitingServer while neither is possible.
func (l *Launcher) find(ctx context.Context, claim server.Claim, last server.Attempt) (Result, error) {
	// Read before the listing: only a listing that began after the longest listing delay proves that there is no server.
	delayLeft := last.ListingDelayLeft(time.Now())
	servers, err := l.listServers(ctx, claim, last)
	switch {
	case err != nil && last.Began.IsZero() && ctx.Err() == nil:
		// No request was ever sent, so core can safely delete the NodeClaim.
		return Result{}, fmt.Errorf("%w: %w", ErrBlocked, err)
	case err != nil:
		return Result{}, err
	case len(servers) > 0:
		return l.existingServer(ctx, claim, last, servers)
	case delayLeft > 0:
		until := last.Began.Add(server.MaxListingDelay).UTC().Format(time.TimeOnly + " MST")
		return Result{}, fmt.Errorf("%w; looking for it until %s before sending another", ErrAwaitingServer, until)
	}
	// If the server of that attempt appears later after all, it must not be able to join.
	return Result{}, l.credentials.Revoke(ctx, last.TokenID)
}

// listServers lists the NodeClaim's servers. New NodeClaims share one listing of the fleet. After a create
// request, a NodeClaim gets its own: the fleet's can have several pages, and can miss a server between two.
func (l *Launcher) listServers(ctx context.Context, claim server.Claim, last server.Attempt) ([]server.Server, error) {
	labels := l.owner.ServerOf(claim)
	if !last.Began.IsZero() {
		return l.servers.ListServers(ctx, labels)
	}
	listing := l.inventory.Fresh(ctx)
	return slices.DeleteFunc(slices.Clone(listing.Servers), func(s server.Server) bool { return !s.Labels.Contain(labels) }), listing.Err
}

// existingServer takes the newest server, which is the one whose token has not been revoked.
func (l *Launcher) existingServer(ctx context.Context, claim server.Claim, attempt server.Attempt, servers []server.Server) (Result, error) {
	newest := slices.MaxFunc(servers, func(a, b server.Server) int { return a.Created.Compare(b.Created) })
	detailed, err := l.servers.GetServer(ctx, newest.ID)
	if err != nil {
		return Result{}, err
	}
	disk, _ := l.owner.RootDisk(detailed, claim)
	return Result{Server: detailed, RootDisk: disk, Attempt: attempt, Found: true}, nil
}

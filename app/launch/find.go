package launch

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Lookup is the answer of Find.
type Lookup struct {
	// Existing is the NodeClaim's server. It is nil if there certainly is none.
	Existing *Result

	claim server.Claim
	// lastAttempt is the attempt that was recorded on the NodeClaim.
	lastAttempt server.Attempt
	// confirmedAbsent permits Create.
	confirmedAbsent bool
}

// Find returns the NodeClaim's server, or proves that it has none. It fails with ErrUnsettled while neither is possible.
func (l *Launcher) Find(ctx context.Context, claim server.Claim) (Lookup, error) {
	last, err := l.config.Attempts.Last(ctx, claim)
	if err != nil {
		return Lookup{}, err
	}
	// Read before the listing: only a listing that began after the settling time proves that there is no server.
	unsettled := last.ListingDelayLeft(time.Now())
	servers, err := l.listServers(ctx, claim, last)
	switch {
	case err != nil && last.Began.IsZero() && ctx.Err() == nil:
		// No request was ever sent, so core can safely delete the NodeClaim.
		return Lookup{}, fmt.Errorf("%w: %w", ErrBlocked, err)
	case err != nil:
		return Lookup{}, err
	case len(servers) > 0:
		return l.existingServer(ctx, claim, last, servers)
	case unsettled > 0:
		until := last.Began.Add(server.MaxListingDelay).UTC().Format(time.TimeOnly + " MST")
		return Lookup{}, fmt.Errorf("%w; looking for it until %s before sending another", ErrAwaitingServer, until)
	}
	// If the server of that attempt appears later after all, it must not be able to join.
	if err := l.config.Credentials.Revoke(ctx, last.TokenID); err != nil {
		return Lookup{}, err
	}
	return Lookup{claim: claim, lastAttempt: last, confirmedAbsent: true}, nil
}

// listServers lists the NodeClaim's servers. New NodeClaims share one listing of the fleet. After a create
// request, a NodeClaim gets its own: the fleet's can have several pages, and can miss a server between two.
func (l *Launcher) listServers(ctx context.Context, claim server.Claim, last server.Attempt) ([]server.Server, error) {
	labels := l.config.Owner.ServerOf(claim)
	if !last.Began.IsZero() {
		return l.config.Servers.ListServers(ctx, labels)
	}
	fleet := l.inventory.Fresh(ctx)
	return slices.DeleteFunc(slices.Clone(fleet.Servers), func(s server.Server) bool { return !s.Labels.Contain(labels) }), fleet.Err
}

// existingServer takes the newest server, which is the one whose token has not been revoked.
func (l *Launcher) existingServer(ctx context.Context, claim server.Claim, attempt server.Attempt, servers []server.Server) (Lookup, error) {
	newest := slices.MaxFunc(servers, func(a, b server.Server) int { return a.Created.Compare(b.Created) })
	detailed, err := l.config.Servers.GetServer(ctx, newest.ID)
	if err != nil {
		return Lookup{}, err
	}
	disk, _ := l.config.Owner.RootDisk(detailed, claim)
	return Lookup{Existing: &Result{Server: detailed, RootDisk: disk, Attempt: attempt, Found: true}}, nil
}

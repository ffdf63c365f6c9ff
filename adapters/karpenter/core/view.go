package core

import (
	"context"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// View is how one simulation differs from the real cluster. The zero value does not differ.
// It travels in the context, because core's scheduler passes nothing else on to its client and to GetInstanceTypes.
type View struct {
	// OnlyPool, if it is set, hides every other NodePool.
	OnlyPool string
	// IgnorePoolLimits hides the limits of the NodePools that pack for price from core's scheduler. Packing still keeps them.
	IgnorePoolLimits bool
	// SpendLimits makes the plans that a pause or a spend limit forbids unavailable. It is for new capacity.
	// A replacement may exceed a limit, and so is checked later.
	SpendLimits bool
	// Repairs lets the spend limits allow for the replacement of a server that has been removed.
	Repairs spend.Repairs
	// NoSpotOnlyPools leaves no plan available in the NodePools that have GPU plans only because they require spot.
	NoSpotOnlyPools bool
	AccountBounds   AccountBounds
	// FreedQuota and FreedNodes count as free already.
	FreedQuota quota.Amounts
	FreedNodes int
}

// AccountBounds says which of the account's bounds apply.
type AccountBounds int

// The choices.
const (
	AllBounds AccountBounds = iota
	AddressesAndNodeCap
	NoBounds
)

type viewKey struct{}

// WithView replaces the context's View.
func WithView(ctx context.Context, view View) context.Context {
	return context.WithValue(ctx, viewKey{}, view)
}

// ViewOf returns the context's View.
func ViewOf(ctx context.Context) View {
	view, _ := ctx.Value(viewKey{}).(View)
	return view
}

package spending

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// CircuitBreaker is waste.Breaker, safe for concurrent use.
type CircuitBreaker struct{ state.Guarded[waste.Breaker] }

func NewCircuitBreaker() *CircuitBreaker {
	return &CircuitBreaker{state.Guarded[waste.Breaker]{Value: waste.Breaker{}}}
}

// Wasted counts a wasted purchase. It reports false if that changes no count.
func (b *CircuitBreaker) Wasted(wasted waste.Waste) bool {
	b.Lock()
	defer b.Unlock()
	return b.Value.Wasted(wasted, time.Now())
}

// HoldBack pauses the subject at once. version is that of the NodePool.
func (b *CircuitBreaker) HoldBack(subject waste.Subject, pool, version string) {
	b.Lock()
	defer b.Unlock()
	b.Value.HoldBack(subject, pool, version, time.Now())
}

// ForgetGone ends the pauses of the workloads that no longer have a pod.
func (b *CircuitBreaker) ForgetGone(hasPod func(waste.Subject) bool) {
	b.Lock()
	defer b.Unlock()
	b.Value.ForgetGone(hasPod, time.Now())
}

// Paused returns the subject's record if it is paused now.
func (b *CircuitBreaker) Paused(subject waste.Subject) (_ waste.Record, isPaused bool) {
	b.Lock()
	defer b.Unlock()
	return b.Value[subject], b.Value[subject].IsPaused(time.Now())
}

// Useful ends a row of wasted purchases.
func (b *CircuitBreaker) Useful(purchase waste.Purchase) {
	b.Lock()
	defer b.Unlock()
	b.Value.Useful(purchase, time.Now())
}

// HasCounted reports whether the purchase's batch is on record as wasted.
func (b *CircuitBreaker) HasCounted(purchase waste.Purchase) bool {
	b.Lock()
	defer b.Unlock()
	return b.Value.HasCounted(purchase)
}

// Forget ends the counts and pauses of edited NodePools. current holds each NodePool's version.
func (b *CircuitBreaker) Forget(current map[string]string) {
	b.Lock()
	defer b.Unlock()
	b.Value.Forget(current, time.Now())
}

// IsEmpty reports whether nothing is on record, which is usual.
func (b *CircuitBreaker) IsEmpty() bool {
	b.Lock()
	defer b.Unlock()
	return len(b.Value) == 0
}

// Pause says why the subject gets no server now. It is the zero value if it may.
func (b *CircuitBreaker) Pause(subject waste.Subject) offer.Obstacle {
	if record, isPaused := b.Paused(subject); isPaused {
		return offer.Obstacle{Reason: backoff.WastedPurchases, Message: record.Explain()}
	}
	return offer.Obstacle{}
}

// PauseIn is the NodePool's own pause or, if it has none, that of some pods which wasted a purchase in it.
func (b *CircuitBreaker) PauseIn(pool string) offer.Obstacle {
	b.Lock()
	defer b.Unlock()
	switch record, wholePool, found := b.Value.PauseIn(pool, time.Now()); {
	case !found:
		return offer.Obstacle{}
	case wholePool:
		return offer.Obstacle{Reason: backoff.WastedPurchases, Message: record.Explain()}
	default:
		return offer.Obstacle{Reason: backoff.WastedPurchases, Message: "for the pods of one workload, " + record.Explain()}
	}
}

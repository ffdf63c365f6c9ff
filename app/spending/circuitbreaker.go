package spending

import (
	"encoding/json"
	"maps"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// CircuitBreaker is waste.Breaker, safe for concurrent use.
type CircuitBreaker struct {
	mu      sync.Mutex
	breaker waste.Breaker
}

// NewCircuitBreaker returns a Breaker with nothing on record.
func NewCircuitBreaker() *CircuitBreaker { return &CircuitBreaker{breaker: waste.Breaker{}} }

// Wasted counts a wasted purchase. It reports false if its batch was already counted.
func (b *CircuitBreaker) Wasted(purchase waste.Purchase, cause string) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.breaker.Wasted(purchase, cause, time.Now())
}

// Useful ends a row of wasted purchases.
func (b *CircuitBreaker) Useful(purchase waste.Purchase) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.breaker.Useful(purchase, time.Now())
}

// HasCounted reports whether the purchase's batch is on record as wasted.
func (b *CircuitBreaker) HasCounted(purchase waste.Purchase) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.breaker.HasCounted(purchase)
}

// Forget ends the counts and pauses of edited NodePools. current holds each NodePool's version.
func (b *CircuitBreaker) Forget(current map[string]string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.breaker.Forget(current, time.Now())
}

// IsEmpty reports whether nothing is on record, which is usual.
func (b *CircuitBreaker) IsEmpty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.breaker) == 0
}

// Pause says why the subject gets no server now. It is the zero value if it may.
func (b *CircuitBreaker) Pause(subject waste.Subject) offer.Obstacle {
	b.mu.Lock()
	defer b.mu.Unlock()
	if record := b.breaker[subject]; record.IsPaused(time.Now()) {
		return offer.Obstacle{Reason: backoff.WastedPurchases, Message: record.Explain()}
	}
	return offer.Obstacle{}
}

// PauseIn is the NodePool's own pause or, if it has none, that of some pods which wasted a purchase in it.
func (b *CircuitBreaker) PauseIn(pool string) offer.Obstacle {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch record, wholePool, found := b.breaker.PauseIn(pool, time.Now()); {
	case !found:
		return offer.Obstacle{}
	case wholePool:
		return offer.Obstacle{Reason: backoff.WastedPurchases, Message: record.Explain()}
	default:
		return offer.Obstacle{Reason: backoff.WastedPurchases, Message: "for the pods of one workload, " + record.Explain()}
	}
}

// MarshalJSON returns the stored format.
func (b *CircuitBreaker) MarshalJSON() ([]byte, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return json.Marshal(b.breaker)
}

// UnmarshalJSON reads the stored format.
func (b *CircuitBreaker) UnmarshalJSON(text []byte) error {
	var stored waste.Breaker
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.Copy(b.breaker, stored)
	return nil
}

package catalog

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	// recheckInterval is the least time between two reads for something that waits on quota.
	recheckInterval = 15 * time.Second
	// recheckWait bounds how long Recheck blocks. Core's disruption loop calls it.
	recheckWait = time.Second
	// maxReadingAge is how long the last reading is used while new reads fail. An old reading never shows freed quota.
	maxReadingAge = 5 * time.Minute
)

// Quota tracks the account's free quota: the last reading from UpCloud, the launches
// since then, and what rejections have shown. It is safe for concurrent use.
type Quota struct {
	accounts ports.Accounts
	keptFree quota.Amounts
	// reading allows one read at a time. Recheck never waits for it.
	reading *semaphore.Weighted

	mu      sync.Mutex
	account quota.Account
	// readAt is when the last successful read began, and triedAt when the last read of any kind ended.
	readAt, triedAt time.Time
	// outdated is set if quota is known to have changed since the last read began.
	outdated bool
	// reservations is keyed by the NodeClaim's UID.
	reservations map[string]reservation
	inferred     map[quota.Limit]inferredLimit
}

// reservation is quota that a launch has taken, and that the last reading may not include.
type reservation struct {
	need quota.Amounts
	// countedFrom is when readings begin to include it. It is zero until that is known.
	countedFrom time.Time
}

// inferredLimit is the most that can be free of a limit, as a rejection has shown.
type inferredLimit struct {
	free int
	wait backoff.Wait
}

// NewQuota returns a Quota that allows anything until its first Refresh.
func NewQuota(accounts ports.Accounts, reserve quota.Amounts) *Quota {
	return &Quota{
		accounts: accounts, keptFree: reserve, reading: semaphore.NewWeighted(1),
		reservations: map[string]reservation{}, inferred: map[quota.Limit]inferredLimit{},
	}
}

// Refresh reads limits and use. If the token may not read them, only rejections are used.
func (q *Quota) Refresh(ctx context.Context) error {
	if err := q.reading.Acquire(ctx, 1); err != nil {
		return err
	}
	defer q.reading.Release(1)
	return q.read(ctx)
}

// Recheck is Refresh for something that waits on quota. It does nothing if a read is recent or
// under way. It blocks for a second at most, and a slower read continues in the background.
func (q *Quota) Recheck(ctx context.Context) {
	q.mu.Lock()
	isDue := q.outdated || time.Since(q.triedAt) > recheckInterval
	q.mu.Unlock()
	if !isDue || !q.reading.TryAcquire(1) {
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer q.reading.Release(1)
		_ = q.read(ctx) // The next Refresh reports a failure that lasts.
	}()
	select {
	case <-done:
	case <-time.After(recheckWait):
	}
}

func (q *Quota) read(ctx context.Context) error {
	q.mu.Lock()
	q.outdated = false
	q.mu.Unlock()

	began := time.Now()
	account, err := q.accounts.GetAccount(ctx)

	q.mu.Lock()
	defer q.mu.Unlock()
	q.triedAt = time.Now()
	switch {
	case err == nil, errors.Is(err, fault.Denied), errors.Is(err, fault.NotFound):
		q.readAt = began
		err = nil
	case time.Since(q.readAt) < maxReadingAge:
		return err
	}
	account = account.OrLast(q.account)
	maps.DeleteFunc(q.inferred, func(limit quota.Limit, _ inferredLimit) bool { return account.Limits[limit] > q.account.Limits[limit] })
	q.account = account
	maps.DeleteFunc(q.reservations, func(_ string, r reservation) bool { return !r.countedFrom.IsZero() && !r.countedFrom.After(began) })
	return err
}

// Levels returns the free quota of each limit, with no I/O.
func (q *Quota) Levels() quota.Levels {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.freeQuota()
}

// CreditCents is the account's balance. It is nil if that is not known.
func (q *Quota) CreditCents() *float64 { return q.Account().CreditCents }

// Account is the last reading, which must not be changed.
func (q *Quota) Account() quota.Account {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.account
}

func (q *Quota) freeQuota() quota.Levels {
	reserved := quota.Amounts{}
	inFlight := quota.Amounts{}
	for _, r := range q.reservations {
		for limit, amount := range r.need {
			reserved[limit] += amount
			if r.countedFrom.IsZero() {
				inFlight[limit] += amount
			}
		}
	}
	levels := q.account.Levels(reserved, q.keptFree)
	for limit, inferred := range q.inferred {
		if inferred.wait.Active(time.Now()) {
			levels = append(levels, quota.Level{Limit: limit, Allowed: inferred.free, Used: inFlight[limit], Inferred: true})
		}
	}
	return levels
}

// Reserve reserves quota for a NodeClaim's create request, or says which limit is short. Confirm or Cancel must follow.
func (q *Quota) Reserve(claimUID string, need quota.Amounts) (shortfall quota.Shortfall, reserved bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.reservations, claimUID)
	shortfall, lacking := q.freeQuota().Lacks(need)
	if !lacking {
		q.reservations[claimUID] = reservation{need: need}
	}
	return shortfall, !lacking
}

// Confirm confirms a reservation, and keeps it until a reading that begins at countedFrom or later replaces it.
func (q *Quota) Confirm(claimUID string, countedFrom time.Time) {
	q.mu.Lock()
	defer q.mu.Unlock()
	need := q.reservations[claimUID].need
	q.reservations[claimUID] = reservation{need, countedFrom}
	for limit, inferred := range q.inferred {
		inferred.free -= need[limit]
		q.inferred[limit] = inferred
	}
}

// Cancel releases the reservation of a request that made no server. If UpCloud
// named a limit, no request that needs as much of it is sent for a while.
func (q *Quota) Cancel(claimUID string, exceeded quota.Limit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if needed := q.reservations[claimUID].need[exceeded]; needed > 0 {
		last := q.inferred[exceeded]
		free := needed - 1
		if last.wait.Active(time.Now()) {
			free = min(free, last.free)
		}
		q.inferred[exceeded] = inferredLimit{free, last.wait.After(backoff.Of(fault.OverQuota), time.Now())}
		q.outdated = true
	}
	delete(q.reservations, claimUID)
}

// Freed records that one of our servers is gone. The reading and the inferred limits are then out of date.
func (q *Quota) Freed() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.outdated = true
	clear(q.inferred)
}

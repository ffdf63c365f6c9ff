package drift

import "time"

// maxExpiryLead lets a budget that opens once a day replace a node before it expires.
const maxExpiryLead = 24 * time.Hour

// ExpiryBegins is when a node drifts, so that it is replaced before its expireAfter has passed.
func ExpiryBegins(created time.Time, expireAfter time.Duration) time.Time {
	return created.Add(expireAfter - min(expireAfter/5, maxExpiryLead))
}

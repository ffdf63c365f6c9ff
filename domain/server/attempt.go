package server

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
)

const (
	// CreateTimeout is how long a create may go unanswered. UpCloud takes 8 to 17 s.
	CreateTimeout = 60 * time.Second
	// SettlingTime is how long after an attempt began its server may still be
	// missing from listings. Until then, finding none proves nothing.
	SettlingTime = 90 * time.Second
)

// Attempt is written on a claim before its server is ordered. UpCloud has no
// idempotency key, so this is what keeps a retry from ordering a second one.
// The zero value means that no order can be outstanding.
type Attempt struct {
	Began time.Time
	// TokenID names the bootstrap token in the server's user data, if there is one.
	TokenID string
	// Template and Hash describe what was ordered. The class may have changed by
	// the time that a retry finds the server.
	Template cluster.TemplateID
	Hash     string
}

// Unsettled is how much longer the attempt's server may yet appear.
func (a Attempt) Unsettled(now time.Time) time.Duration {
	if a.Began.IsZero() {
		return 0
	}
	return max(0, a.Began.Add(SettlingTime).Sub(now))
}

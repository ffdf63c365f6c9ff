package launchpolicy

import (
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// unansweredToBackOff is how many create requests in a row may get no answer and make no server, before another plan is tried.
const unansweredToBackOff = 2

// Unanswered counts the requests in a row for a plan that made no server. last is an attempt that is known to have made none.
func Unanswered(last server.Attempt, plan string) int {
	if last.Plan != plan {
		return 0
	}
	return last.Unanswered + 1
}

// KeepsFailing reports whether the plan of an attempt that made no server should be backed off.
func KeepsFailing(last server.Attempt) bool {
	return last.Plan != "" && Unanswered(last, last.Plan) >= unansweredToBackOff
}

// stalledAfter is longer than UpCloud's usual 8 to 17 s for a create request.
const stalledAfter = 20 * time.Second

// UntilStalled is how much longer a wait that began at that time counts as normal. It is 0 once a launch has failed.
func UntilStalled(began time.Time, hasFailed bool, now time.Time) time.Duration {
	if hasFailed {
		return 0
	}
	return max(0, began.Add(stalledAfter).Sub(now))
}

// IsUnanswered reports whether the attempt's create request has been sent, and takes longer than is normal.
func IsUnanswered(attempt server.Attempt, now time.Time) bool {
	return !attempt.Began.IsZero() && now.Sub(attempt.Began) >= stalledAfter
}

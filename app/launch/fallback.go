package launch

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Core deletes a NodeClaim that has had no server for five minutes, so one launch is bounded.
const (
	// maxPlans is how many plans one launch tries. They are then unavailable, so the next launch tries others.
	maxPlans = 4
	// maxRequestsPerPlan bounds the retries while UpCloud is busy with other creates.
	maxRequestsPerPlan = 4
)

// tryPlans goes through the candidates, cheapest first, for as long as the policy says so.
func (c *creation) tryPlans(ctx context.Context) createResult {
	var firstObstacle offer.Obstacle
	for _, candidate := range c.request.Offers {
		if len(c.rejections.Plans()) == maxPlans {
			break
		}
		obstacle, err := c.reserve(ctx, &candidate)
		if err != nil {
			return rejected(err)
		}
		if obstacle.Reason != "" {
			firstObstacle = cmp.Or(firstObstacle, obstacle)
			continue
		}
		sent := c.tryPlan(ctx, candidate)
		c.confirmOrCancelQuota(candidate, sent)
		if sent.action == launchpolicy.PauseNodeClass {
			return rejected(fmt.Errorf("%w: %w", ErrBlocked, sent.err))
		}
		if sent.action != launchpolicy.TryNextPlan {
			return sent
		}
	}
	return rejected(c.noPlanLeft(firstObstacle))
}

func (c *creation) noPlanLeft(firstObstacle offer.Obstacle) error {
	if len(c.rejections) == 0 {
		return fmt.Errorf("%w: %s", ErrNoPlan, firstObstacle.Message)
	}
	if err := c.rejections.NodeClassError(); err != nil {
		return fmt.Errorf("%w: %w", ErrBlocked, err)
	}
	return fmt.Errorf("%w: UpCloud rejected %v: %w", ErrNoPlan, c.rejections.Plans(), c.rejections[len(c.rejections)-1].Err)
}

// tryPlan repeats the request while UpCloud is busy with other creates.
func (c *creation) tryPlan(ctx context.Context, candidate offer.Offer) createResult {
	var wait backoff.Wait
	for requests := 1; ; requests++ {
		sent := c.recordAndSend(ctx, candidate)
		if sent.action != launchpolicy.RetryPlan || requests == maxRequestsPerPlan {
			return sent
		}
		wait = wait.After(backoff.Of(sent.err), time.Now())
		select {
		case <-ctx.Done():
			return sent
		case <-time.After(wait.Length):
		}
	}
}

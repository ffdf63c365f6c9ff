package catalog

import (
	"maps"
	"sync"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// UnavailableOfferings remembers the plans that are sold out, or that UpCloud has just rejected or
// reclaimed. Karpenter does not remember them, and would request the same plan again at once.
// The zero value is ready to use.
type UnavailableOfferings struct {
	mu    sync.Mutex
	waits map[scopedPlan]backoff.Wait
	// soldOut is the GPU plans that UpCloud last reported as sold out.
	soldOut []string
}

type scopedPlan struct {
	class nodeclass.Version
	plan  string
}

// forgetAfter is longer than any back-off.
const forgetAfter = 24 * time.Hour

// MarkUnavailable makes a plan unavailable for the back-off time of the cause: for one NodeClass, or for all if class is the zero value.
func (u *UnavailableOfferings) MarkUnavailable(class nodeclass.Version, plan string, cause backoff.Cause) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.waits == nil {
		u.waits = map[scopedPlan]backoff.Wait{}
	}
	maps.DeleteFunc(u.waits, func(_ scopedPlan, wait backoff.Wait) bool { return time.Since(wait.Until) > forgetAfter })
	key := scopedPlan{class, plan}
	u.waits[key] = u.waits[key].After(cause, time.Now())
}

func (u *UnavailableOfferings) setSoldOut(plans []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.soldOut = plans
}

// BackOffs returns that of each plan that is unavailable to the NodeClass now.
// It has no end time if it comes from UpCloud's list of sold-out plans.
func (u *UnavailableOfferings) BackOffs(class nodeclass.Version) map[string]backoff.Wait {
	u.mu.Lock()
	defer u.mu.Unlock()
	waits := map[string]backoff.Wait{}
	now := time.Now()
	for _, plan := range u.soldOut {
		waits[plan] = backoff.Wait{Cause: backoff.Of(fault.SoldOut)}
	}
	for key, wait := range u.waits {
		if (key.class == nodeclass.Version{} || key.class == class) && wait.Active(now) && wait.Until.After(waits[key.plan].Until) {
			waits[key.plan] = wait
		}
	}
	return waits
}

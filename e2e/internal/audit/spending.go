package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

type spendLimit struct {
	pool  string
	cents float64
	// until is zero while the limit holds.
	until time.Time
}

// Limit checks a spend limit, in cents per hour, until lift is called. With no pool, it is the cluster's.
func (a *Auditor) Limit(pool string, cents float64) (lift func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	i := len(a.limits)
	a.limits = append(a.limits, spendLimit{pool: pool, cents: cents})
	return func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.limits[i].until = time.Now()
	}
}

// SawNodeClaim records which servers a NodeClaim replaces. The ledger does not know that.
func (a *Auditor) SawNodeClaim(claim metav1.Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if list, found := claim.GetAnnotations()[v1alpha2.AnnotationReplaces]; found {
		a.replaces[string(claim.GetUID())] = list
	}
}

func (a *Auditor) exceededLimits() (found []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	deletedAt := map[string]time.Time{}
	for _, entry := range a.cloud.Ledger(upcloudtest.ServerDeleted) {
		deletedAt[entry.Resource] = entry.At
	}
	for _, limit := range a.limits {
		created := inPool(a.cloud.Ledger(upcloudtest.ServerCreated), limit.pool)
		created = slices.DeleteFunc(created, func(e upcloudtest.Entry) bool { return !limit.until.IsZero() && e.At.After(limit.until) })
		found = append(found, a.overLimit(created, deletedAt, limit.cents)...)
	}
	return found
}

// overLimit adds up, at each purchase, the billed hours that began within the last period. One replacement may exceed the limit.
func (a *Auditor) overLimit(created []upcloudtest.Entry, deletedAt map[string]time.Time, limit float64) (found []string) {
	for i, purchase := range created {
		var total float64
		var billed []billedServer
		for _, earlier := range created[:i+1] {
			lastSeen := purchase.At
			if at, deleted := deletedAt[earlier.Resource]; deleted && at.Before(lastSeen) {
				lastSeen = at
			}
			hourBegan := earlier.Server.Created.Add(lastSeen.Sub(earlier.Server.Created).Truncate(a.period))
			// The API gives a creation time in whole seconds.
			if purchase.At.Sub(hourBegan) < a.period-time.Second {
				cents := a.cloud.CentsPerHourOf(earlier.Server)
				total += cents
				billed = append(billed, billedServer{id: earlier.Resource, cents: cents, replaces: a.replaces[earlier.Server.Labels[LabelNodeClaimUID]]})
			}
		}
		if total > limit+largestReplacement(billed) {
			found = append(found, fmt.Sprintf("a spend limit of %.0f cents was exceeded: %.2f with %s", limit, total, purchase.Server.Hostname))
		}
	}
	return found
}

// billedServer is a server whose hour counts against a spend limit.
type billedServer struct {
	id    string
	cents float64
	// replaces lists, with commas, the servers that this one was launched in place of. All servers of one replacement have the same list.
	replaces string
}

// largestReplacement returns the most that one replacement may add to the bill. Any single server may be a repair.
// Several servers that replace the same servers count together, up to the price of those.
func largestReplacement(billed []billedServer) (cents float64) {
	for _, s := range billed {
		var launched, replaced float64
		for _, other := range billed {
			if other.replaces == s.replaces {
				launched += other.cents
			}
			if slices.Contains(strings.Split(s.replaces, ","), other.id) {
				replaced += other.cents
			}
		}
		cents = max(cents, s.cents, min(launched, replaced))
	}
	return cents
}

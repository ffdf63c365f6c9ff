package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
)

// The spend limits of a chaos run, in cents per hour, and its billing period.
const (
	chaosClusterLimit = 220
	chaosPoolLimit    = 15
	chaosPeriod       = 2 * time.Minute
)

// loopingPool is the NodePool of a chaos run whose nodes expire at once.
const loopingPool = "looping"

func poolOf(s upcloudtest.Server) string { return s.Labels["karpenter.sh/nodepool"] }

func (k *checker) spendingViolations() (found []string) {
	created := k.cloud.Ledger(upcloudtest.ServerCreated)
	deletedAt := map[string]time.Time{}
	for _, entry := range k.cloud.Ledger(upcloudtest.ServerDeleted) {
		deletedAt[entry.Resource] = entry.At
	}
	inPool := func(name string) []upcloudtest.Entry {
		return slices.DeleteFunc(slices.Clone(created), func(e upcloudtest.Entry) bool { return poolOf(e.Server) != name })
	}
	underPoolLimit := slices.DeleteFunc(inPool("default"), func(e upcloudtest.Entry) bool { return !k.poolLimitLifted.IsZero() && e.At.After(k.poolLimitLifted) })
	found = append(k.overLimit(created, deletedAt, chaosClusterLimit), k.overLimit(underPoolLimit, deletedAt, chaosPoolLimit)...)

	// Each pause lasts ten minutes or more, and one more server is bought when it ends.
	looping := inPool(loopingPool)
	for i, entry := range looping {
		if i >= 3+int(entry.At.Sub(looping[0].At)/(10*time.Minute)) {
			found = append(found, "a purchase loop was not paused: "+entry.Server.Hostname)
		}
	}
	return found
}

// overLimit adds up, at each purchase, the billed hours that began within the last period. One replacement may exceed the limit.
func (k *checker) overLimit(created []upcloudtest.Entry, deletedAt map[string]time.Time, limit float64) (found []string) {
	for i, purchase := range created {
		var total float64
		var billed []billedServer
		for _, earlier := range created[:i+1] {
			lastSeen := purchase.At
			if at, deleted := deletedAt[earlier.Resource]; deleted && at.Before(lastSeen) {
				lastSeen = at
			}
			hourBegan := earlier.Server.Created.Add(lastSeen.Sub(earlier.Server.Created).Truncate(chaosPeriod))
			// The API gives a creation time in whole seconds.
			if purchase.At.Sub(hourBegan) < chaosPeriod-time.Second {
				cents := k.cloud.CentsPerHourOf(earlier.Server)
				total += cents
				billed = append(billed, billedServer{id: earlier.Resource, cents: cents, replaces: k.replacedBy(earlier.Server)})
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

// watchNodeClaim records which servers a NodeClaim replaces. The ledger does not know that.
func (k *checker) watchNodeClaim(object any) {
	claim, _ := object.(*metav1.PartialObjectMetadata)
	if list, found := claim.Annotations[v1alpha2.Group+"/replaces"]; found {
		k.replacements.Store(string(claim.UID), list)
	}
}

func (k *checker) replacedBy(s upcloudtest.Server) string {
	stored, _ := k.replacements.Load(s.Labels["karpenter.sh/nodeclaim-uid"])
	list, _ := stored.(string)
	return list
}

func TestTheChaosCheckerAllowsOneReplacement(t *testing.T) {
	t.Parallel()
	for name, each := range map[string]struct {
		billed []billedServer
		cents  float64
	}{
		"no server is a replacement":        {[]billedServer{{"a", 2, ""}, {"b", 3, ""}, {"c", 3, ""}}, 3},
		"two servers replace two":           {[]billedServer{{"a", 3, ""}, {"b", 3, ""}, {"c", 2, "a,b"}, {"d", 2, "a,b"}}, 4},
		"they cost more than the old ones":  {[]billedServer{{"a", 2, ""}, {"b", 2, ""}, {"c", 3, "a,b"}, {"d", 3, "a,b"}}, 4},
		"two replacements are not added up": {[]billedServer{{"a", 3, ""}, {"b", 3, ""}, {"c", 2, "a"}, {"d", 2, "b"}}, 3},
	} {
		assert.InDelta(t, each.cents, largestReplacement(each.billed), 0, name)
	}
}

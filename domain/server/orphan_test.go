package server_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

var (
	orphanOwner = server.Owner{Cluster: "cluster"}
	webClaim    = server.Claim{Name: "web", UID: "web-uid"}
)

func TestAServerIsAnOrphanOnlyIfNoNodeClaimCanUseIt(t *testing.T) {
	labels, _ := orphanOwner.Label(webClaim, nil)
	other := server.Claim{Name: "other", UID: "other-uid"}
	for name, c := range map[string]struct {
		labels server.Labels
		claims server.ClaimList
		want   status
	}{
		"no NodeClaim":                     {labels, nil, status{isOrphan: true}},
		"only another NodeClaim":           {labels, server.ClaimList{{Claim: other}}, status{isOrphan: true}},
		"its NodeClaim uses it":            {labels, server.ClaimList{{Claim: webClaim, Server: "s"}}, status{isClaimed: true}},
		"its NodeClaim is still launching": {labels, server.ClaimList{{Claim: webClaim}}, status{isClaimed: true}},
		"its NodeClaim uses another":       {labels, server.ClaimList{{Claim: webClaim, Server: "t"}}, status{}},
		"a restored NodeClaim uses it":     {labels, server.ClaimList{{Claim: other, Server: "s"}}, status{isClaimed: true}},
		"taken over, and in use":           {orphanOwner.Fleet(), server.ClaimList{{Claim: other, Server: "s"}}, status{isClaimed: true}},
		"taken over, and not in use":       {orphanOwner.Fleet(), server.ClaimList{{Claim: other}}, status{isOrphan: true}},
	} {
		s := server.Server{ID: "s", Labels: c.labels}
		assert.Equal(t, c.want, status{c.claims.IsClaimed(s), c.claims.IsOrphan(s)}, name)
	}
}

func TestADiskIsAnOrphanOnlyIfItIsOurRootDiskAndNoNodeClaimCanUseIt(t *testing.T) {
	_, labels := orphanOwner.Label(webClaim, nil)
	_, foreign := server.Owner{Cluster: "other"}.Label(webClaim, nil)
	root := server.Disk{ID: "d", Title: "web-root", Labels: labels}
	for name, c := range map[string]struct {
		disk   server.Disk
		claims server.ClaimList
		want   bool
	}{
		"no NodeClaim":                   {root, nil, true},
		"its NodeClaim records another":  {root, server.ClaimList{{Claim: webClaim, RootDisk: "e"}}, true},
		"its NodeClaim records it":       {root, server.ClaimList{{Claim: webClaim, RootDisk: "d"}}, false},
		"its NodeClaim records none yet": {root, server.ClaimList{{Claim: webClaim}}, false},
		"a restored NodeClaim has it":    {root, server.ClaimList{{Claim: server.Claim{UID: "new"}, RootDisk: "d"}}, false},
		"a user's copy":                  {server.Disk{Title: "backup", Labels: labels}, nil, false},
		"a data volume":                  {server.Disk{Title: "data-root"}, nil, false},
		"another cluster's":              {server.Disk{Title: "web-root", Labels: foreign}, nil, false},
		"no NodeClaim label":             {server.Disk{Title: "web-root", Labels: orphanOwner.RootDisks()}, nil, false},
	} {
		assert.Equal(t, c.want, orphanOwner.IsOrphanDisk(c.claims, c.disk), name)
	}
}

func TestSomethingOfUnknownAgeHasNeverOutlivedTheGracePeriod(t *testing.T) {
	now := time.Unix(1e9, 0)
	assert.True(t, server.GracePeriod(time.Minute).HasEnded(now.Add(-time.Minute), now))
	assert.False(t, server.GracePeriod(time.Minute).HasEnded(now.Add(-time.Minute+1), now))
	assert.False(t, server.GracePeriod(time.Minute).HasEnded(time.Time{}, now))
}

func TestTheSafetyStopNeedsThreeServersAndOverAThirdOfTheFleet(t *testing.T) {
	for counts, want := range map[[2]int]bool{{2, 2}: false, {3, 3}: true, {3, 8}: true, {3, 9}: false, {34, 100}: true} {
		assert.Equal(t, want, server.TooMany(counts[0], counts[1]), counts)
	}
}

type status struct{ isClaimed, isOrphan bool }

package server

import (
	"slices"
	"strings"
	"time"
)

// rootDiskSuffix ends every root disk's title.
const rootDiskSuffix = "-root"

// RootDiskTitle is the title of the root disk of the server with this hostname.
func RootDiskTitle(hostname string) string { return hostname + rootDiskSuffix }

// HasRootTitle distinguishes a root disk from a user's copy of one, which may have its labels.
func (d Disk) HasRootTitle() bool { return strings.HasSuffix(d.Title, rootDiskSuffix) }

// Member is a NodeClaim with its server and root disk, as far as they are known.
type Member struct {
	Claim Claim
	// Server is empty until the NodeClaim has launched.
	Server ID
	// RootDisk is empty if it was never recorded.
	RootDisk DiskID
}

// ClaimList is every NodeClaim in the cluster, read after the servers and disks.
// A NodeClaim always exists before its server does, so one missing from it is gone.
type ClaimList []Member

// IsClaimed reports whether a NodeClaim uses the server, or may soon.
func (claims ClaimList) IsClaimed(s Server) bool {
	member, found := claims.madeFor(s.Labels)
	// A server taken over from another provider has no label for its NodeClaim.
	return claims.Holds(s.ID) || found && member.Server == ""
}

// IsOrphan reports whether the server has no NodeClaim. A duplicate, whose NodeClaim uses another server, is neither claimed nor an orphan.
func (claims ClaimList) IsOrphan(s Server) bool {
	_, found := claims.madeFor(s.Labels)
	return !found && !claims.Holds(s.ID)
}

// GracePeriod is how long an orphan is kept.
type GracePeriod time.Duration

// Holds reports whether any NodeClaim uses the server.
func (claims ClaimList) Holds(id ID) bool {
	return slices.ContainsFunc(claims, func(m Member) bool { return m.Server == id })
}

// IsOrphanDisk reports whether the disk is a root disk of the owner's that no
// NodeClaim can use.
func (o Owner) IsOrphanDisk(claims ClaimList, d Disk) bool {
	if !d.Labels.Contain(o.RootDisks()) || d.Labels[labelClaimUID] == "" || !d.HasRootTitle() ||
		slices.ContainsFunc(claims, func(m Member) bool { return m.RootDisk == d.ID }) {
		return false
	}
	member, found := claims.madeFor(d.Labels)
	return !found || member.RootDisk != ""
}

func (claims ClaimList) madeFor(labels Labels) (Member, bool) {
	if i := slices.IndexFunc(claims, func(m Member) bool { return m.Claim.UID == labels[labelClaimUID] }); i >= 0 {
		return claims[i], true
	}
	return Member{}, false
}

// HasEnded reports whether something is known to be at least this old.
func (g GracePeriod) HasEnded(since, now time.Time) bool {
	return !since.IsZero() && now.Sub(since) >= time.Duration(g)
}

// Node is a Kubernetes Node that Karpenter made.
type Node struct {
	Name    string
	Server  ID
	Created time.Time
	Ready   bool
}

// TooMany is the safety stop. It reports whether removing this many servers at once,
// from a fleet of this size, is more likely to be a mistake than correct. One or
// two servers are never too many, even in a small fleet.
func TooMany(count, fleet int) bool { return count > 2 && 3*count > fleet }

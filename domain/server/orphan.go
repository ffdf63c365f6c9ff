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

// Standing is a server's ownership status: claimed, duplicate or orphan.
type Standing int

// The ownership statuses.
const (
	// Claimed servers are used by a NodeClaim, or may soon be.
	Claimed Standing = iota
	// Double servers are duplicates: they were made for a NodeClaim that uses another server.
	Double
	// Orphan servers have no NodeClaim.
	Orphan
)

// ClaimList is every NodeClaim in the cluster, read after the servers and disks.
// A NodeClaim always exists before its server does, so one missing from it is gone.
type ClaimList []Member

// Standing returns the ownership status of one of the owner's servers.
func (claims ClaimList) Standing(s Server) Standing {
	// A server taken over from another provider has no label for its NodeClaim.
	if claims.Holds(s.ID) {
		return Claimed
	}
	switch member, found := claims.madeFor(s.Labels); {
	case !found:
		return Orphan
	case member.Server == "":
		return Claimed
	}
	return Double
}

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

// IsOlderThan reports whether something is known to be at least this old.
func IsOlderThan(created time.Time, grace time.Duration, now time.Time) bool {
	return !created.IsZero() && now.Sub(created) >= grace
}

// Node is a Kubernetes Node that Karpenter made.
type Node struct {
	Name    string
	Server  ID
	Created time.Time
	Ready   bool
}

package server

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
)

// Labels are UpCloud labels.
type Labels map[string]string

// The labels that prove ownership. They are stored on users' servers and disks,
// so they never change. UpCloud allows a key 32 characters.
const (
	// UKS puts the cluster label on its own node groups too, and every cluster's
	// Karpenter sets the manager label: only both together prove ownership.
	labelManager = "managed_by"
	labelCluster = "capu_cluster_id"

	labelClaimUID  = "karpenter.sh/nodeclaim-uid"
	labelClaimName = "karpenter.sh/nodeclaim"
	labelPool      = "karpenter.sh/nodepool"
	labelDiskRole  = "karpenter.k8s.upcloud/disk"

	manager  = "karpenter"
	rootRole = "root"
)

// Contain reports whether l has every one of the wanted labels.
func (l Labels) Contain(wanted Labels) bool {
	for key, value := range wanted {
		if actual, ok := l[key]; !ok || actual != value {
			return false
		}
	}
	return true
}

// Pool names the NodePool that the server or disk was made for, if it has that label.
func (l Labels) Pool() string { return l[labelPool] }

// Cluster is the cluster that the server or disk belongs to, if it has that label.
func (l Labels) Cluster() cluster.ID { return cluster.ID(l[labelCluster]) }

// AnyFleet is the labels that the servers of every cluster's Karpenter carry.
func AnyFleet() Labels { return Labels{labelManager: manager} }

// Custom returns the labels that a user could have set.
func (l Labels) Custom() Labels {
	custom := l.with(nil)
	maps.DeleteFunc(custom, func(key, value string) bool { return CheckCustomLabel(key, value) != nil })
	return custom
}

func (l Labels) with(more Labels) Labels {
	merged := Labels{}
	maps.Copy(merged, l)
	maps.Copy(merged, more)
	return merged
}

// Owner is one cluster's Karpenter.
type Owner struct{ Cluster cluster.ID }

// Fleet is the labels that all of the owner's servers carry.
func (o Owner) Fleet() Labels {
	return Labels{labelManager: manager, labelCluster: string(o.Cluster)}
}

// ClusterLabels is the labels of all the cluster's servers, including those of its node groups.
func (o Owner) ClusterLabels() Labels { return Labels{labelCluster: string(o.Cluster)} }

// RootDisks is the labels that all of the owner's root disks carry.
func (o Owner) RootDisks() Labels { return o.Fleet().with(Labels{labelDiskRole: rootRole}) }

// ServerOf is the labels that identify the NodeClaim's server.
func (o Owner) ServerOf(claim Claim) Labels {
	return o.Fleet().with(Labels{labelClaimUID: claim.UID})
}

// RootDiskOf is the labels that identify the NodeClaim's root disk. No data volume has them.
func (o Owner) RootDiskOf(claim Claim) Labels {
	return o.ServerOf(claim).with(o.RootDisks())
}

// Label returns all the labels of a NodeClaim's server and of its root disk.
func (o Owner) Label(claim Claim, custom Labels) (server, disk Labels) {
	shared := custom.with(Labels{labelClaimName: claim.Name})
	if claim.Pool != "" {
		shared[labelPool] = claim.Pool
	}
	return shared.with(o.ServerOf(claim)), shared.with(o.RootDiskOf(claim))
}

// Owns reports whether the server is this cluster's and Karpenter's.
func (o Owner) Owns(s Server) bool { return s.Labels.Contain(o.Fleet()) }

// OwnsFor reports whether the server is the owner's and was not made for a different NodeClaim.
func (o Owner) OwnsFor(s Server, claim Claim) bool {
	uid, labelled := s.Labels[labelClaimUID]
	return o.Owns(s) && (!labelled || uid == s.AsLabelled(claim).UID)
}

// AsLabelled returns the NodeClaim as the labels of the server and its root disk identify it.
// A NodeClaim restored from a backup keeps its name, but gets a new UID.
func (s Server) AsLabelled(claim Claim) Claim {
	if name, named := s.Labels[labelClaimName]; named && name == claim.Name {
		claim.UID = cmp.Or(s.Labels[labelClaimUID], claim.UID)
	}
	return claim
}

// RootDisk finds the NodeClaim's root disk among the server's disks, by its labels:
// neither position nor UpCloud's boot flag distinguishes it from a data volume.
func (o Owner) RootDisk(s Server, claim Claim) (Disk, bool) {
	for _, disk := range s.Disks {
		if disk.Labels.Contain(o.RootDiskOf(s.AsLabelled(claim))) && disk.HasRootTitle() {
			return disk, true
		}
	}
	return Disk{}, false
}

// Claim is the NodeClaim that the server was made for. Without those labels, the server's own hostname and ID are used.
func (s Server) Claim() Claim {
	return Claim{Name: cmp.Or(s.Labels[labelClaimName], s.Hostname), UID: cmp.Or(s.Labels[labelClaimUID], string(s.ID)), Pool: s.Labels.Pool()}
}

// InheritedRootDisk finds the root disk of a server that the upcloud-tools provider made. It labels no
// disk, but titles this one as we do; Kubernetes titles a data volume after its PersistentVolume.
func (s Server) InheritedRootDisk() (Disk, bool) {
	if _, ours := s.Labels[labelClaimUID]; !ours {
		for _, disk := range s.Disks {
			if disk.Title == RootDiskTitle(s.Hostname) {
				return disk, true
			}
		}
	}
	return Disk{}, false
}

const maxLabelValue = 255

var labelKeyPattern = regexp.MustCompile(`^[ -^` + "`" + `-~][ -~]{1,31}$`)

// CheckCustomLabel says why a user may not put this label on a server.
func CheckCustomLabel(key, value string) error {
	switch lower := strings.ToLower(key); {
	case !labelKeyPattern.MatchString(key):
		return fmt.Errorf("key %q must be 2 to 32 printable ASCII characters and not start with _", key)
	case lower == labelManager || strings.HasPrefix(lower, "capu_") || strings.HasPrefix(lower, "karpenter."):
		return advice.Problem{Cause: fmt.Sprintf("key %q is reserved for marking whose server it is", key), Fix: "choose another"}
	case utf8.RuneCountInString(value) > maxLabelValue:
		return fmt.Errorf("the value of %q must be at most %d characters", key, maxLabelValue)
	}
	return nil
}

// Relabel returns current with the custom labels changed from previous to
// wanted. Labels that others added stay; UpCloud's own labels must not be sent.
func Relabel(current Labels, previous []string, wanted Labels) Labels {
	next := current.with(nil)
	for _, key := range previous {
		if CheckCustomLabel(key, "") == nil {
			delete(next, key)
		}
	}
	maps.DeleteFunc(next, func(key, _ string) bool { return strings.HasPrefix(key, "_") })
	return next.with(wanted)
}

// Claim identifies the NodeClaim that a server is made for.
type Claim struct {
	Name string
	UID  string
	// Pool is empty for a NodeClaim written by hand.
	Pool string
}

const (
	maxHostname    = 63
	hostnameSuffix = 8
)

var notInHostname = regexp.MustCompile(`[^a-z0-9-]+`)

// Hostname names both the server and its Node. The CSI driver finds a server
// by hostname across the whole account, where another cluster may have a NodeClaim
// of the same name, so the start of the UID is part of it.
func (c Claim) Hostname() string {
	suffix := c.UID[:min(len(c.UID), hostnameSuffix)]
	name := notInHostname.ReplaceAllString(c.Name, "-")
	return strings.TrimRight(name[:min(len(name), maxHostname-1-hostnameSuffix)], "-") + "-" + suffix
}

// LikelyClaimName undoes Hostname, unless that had to shorten or change the name.
func LikelyClaimName(hostname string) string {
	return hostname[:max(0, strings.LastIndex(hostname, "-"))]
}

// labelJoining is on a server from its creation until its node has registered. It is stored on users' servers, so it never changes.
const labelJoining = "karpenter.k8s.upcloud/joining"

// MarkedJoining returns the labels of a new server.
func (l Labels) MarkedJoining() Labels { return l.with(Labels{labelJoining: "true"}) }

// MarkedJoined returns the labels to set once the server's node has registered.
func (l Labels) MarkedJoined() Labels {
	labels := Relabel(l, nil, nil)
	delete(labels, labelJoining)
	return labels
}

// NeverJoined is the evidence that a server has never belonged to a working NodeClaim. A server
// that an earlier version or another provider made never has it.
func (s Server) NeverJoined() bool { return s.Labels[labelJoining] != "" }

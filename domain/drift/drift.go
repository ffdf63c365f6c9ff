// Package drift decides whether a running node still matches its NodeClass.
package drift

import (
	"net/netip"
	"slices"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
)

// Reason says why a node should be replaced. The zero value means that it should not.
type Reason string

// The reasons for drift. Each is a valid condition reason.
const (
	ClassChanged    Reason = "NodeClassDrifted"
	TemplateChanged Reason = "TemplateDrifted"
	PlanFilteredOut Reason = "PlanFilterDrifted"
	// Expiring and NoRoomForDaemonSet are for a node that still matches its NodeClass.
	Expiring           Reason = "NodeExpiring"
	NoRoomForDaemonSet Reason = "DaemonSetDoesNotFit"
)

// IsOurs is false for the reasons that Karpenter core gives.
func (r Reason) IsOurs() bool {
	return slices.Contains([]Reason{ClassChanged, TemplateChanged, PlanFilteredOut, Expiring, NoRoomForDaemonSet}, r)
}

// MayForce reports whether a NodePool's terminationGracePeriod applies to this drift. For expiry, it applies only from expireAfter.
func (r Reason) MayForce() bool { return r != Expiring && r != NoRoomForDaemonSet }

// Target is what a node would be launched with today.
type Target struct {
	Class      nodeclass.Spec
	Cluster    cluster.Cluster
	Template   cluster.Template
	ClusterDNS netip.Addr
	// GPUTemplate is what GPU plans boot in place of Template, if it is set. It never causes drift.
	GPUTemplate cluster.Template
}

// DNS is the resolvers that pods are given: the NodeClass's, or else the cluster's. It is empty if neither has any.
func (t Target) DNS() []netip.Addr {
	if len(t.Class.Kubelet.ClusterDNS) == 0 && t.ClusterDNS.IsValid() {
		return []netip.Addr{t.ClusterDNS}
	}
	return t.Class.Kubelet.ClusterDNS
}

// Node is what a node was launched with. Empty fields were never recorded.
type Node struct {
	Plan plan.Plan
	// Template is the target's Template at the launch, also for a node that booted its GPUTemplate.
	Template    cluster.TemplateID
	Hash        string
	HashVersion string
}

// Check compares the node with the target. What was not recorded, or was
// recorded with another hash version, is never drift.
func (t Target) Check(n Node) Reason {
	switch {
	case n.Template != "" && n.Template != t.Template.ID:
		return TemplateChanged
	case n.Plan.Cores > 0 && t.Class.Filter.Bounds(n.Plan) != "":
		return PlanFilteredOut
	case n.Hash != "" && n.HashVersion == HashVersion && len(t.DNS()) > 0 && !t.hasHash(n):
		return ClassChanged
	}
	return ""
}

// hasHash ignores the NodeClass's tier if the template fixes it, because the node's disk would be the same.
func (t Target) hasHash(n Node) bool {
	if t.Template.Tier == "" {
		return n.Hash == t.Hash(n.Plan)
	}
	return slices.ContainsFunc([]plan.Tier{plan.MaxIOPS, plan.Standard, plan.HDD}, func(tier plan.Tier) bool {
		t.Class.Storage.Tier = tier
		return n.Hash == t.Hash(n.Plan)
	})
}

const (
	// daemonSetWait leaves time for stopping pods, or for preemption, to make room.
	daemonSetWait = 30 * time.Second
	// daemonSetRetry is the age from which a node is replaced for a DaemonSet that it was itself launched for.
	daemonSetRetry = 24 * time.Hour
)

// DaemonSetPod is a DaemonSet's pod that is pending, because its node has no room for it.
type DaemonSetPod struct {
	Created time.Time
	// FitsANewNode is set if a new node of the same NodePool would be planned with room for it, beside any of the node's other pods.
	FitsANewNode bool
	// WasPlanned is set if the node was launched to make room for this revision of the DaemonSet.
	WasPlanned  bool
	NodeCreated time.Time
}

// ReplacesItsNode ignores a pod that was already pending when the controller was upgraded, because an upgrade replaces no node.
func (p DaemonSetPod) ReplacesItsNode(upgraded, now time.Time) bool {
	wouldRepeat := p.WasPlanned && now.Sub(p.NodeCreated) < daemonSetRetry
	return p.FitsANewNode && !wouldRepeat && !p.Created.Before(upgraded) && now.Sub(p.Created) >= daemonSetWait
}

// maxExpiryLead lets a budget that opens once a day replace a node before it expires.
const maxExpiryLead = 24 * time.Hour

// ExpiryBegins is when a node drifts, so that it is replaced before its expireAfter has passed.
func ExpiryBegins(created time.Time, expireAfter time.Duration) time.Time {
	return created.Add(expireAfter - min(expireAfter/5, maxExpiryLead))
}

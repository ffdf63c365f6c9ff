// Package drift decides whether a running node still matches its NodeClass.
package drift

import (
	"net/netip"
	"slices"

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

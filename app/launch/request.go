package launch

import (
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// Request says what to create for a NodeClaim.
type Request struct {
	Claim server.Claim
	// NotReady, if it is set, ends a launch that finds no server.
	NotReady error
	// Offers are tried in this order.
	Offers       []offer.Offer
	NodeLabels   func(plan.Plan) map[string]string
	Target       drift.Target
	ControlPlane cluster.ControlPlane
	Taints       []nodeclass.Taint
	// Class is what a failure pauses, or makes a plan unavailable for.
	Class nodeclass.Version
	// SpendLimits are in this currency. Replaces lists the servers that the NodeClaim is launched in place of.
	SpendLimits spend.Limits
	Currency    string
	Replaces    []server.ID
}

// node is what goes into the server's user data.
func (r Request) node(candidate offer.Offer, credential join.Credential) join.Node {
	kubelet := r.Target.Class.Kubelet
	kubelet.Capacity = candidate.Node.Settings
	kubelet.ClusterDNS = r.Target.DNS()
	return join.Node{
		Name:         r.Claim.Hostname(),
		ControlPlane: r.ControlPlane,
		Credential:   credential,
		Network:      r.Target.Cluster.NetworkCIDR,
		Labels:       r.NodeLabels(candidate.Plan),
		Taints:       r.Taints,
		Kubelet:      kubelet,
		UserData:     r.Target.Class.UserData,
	}
}

func (r Request) template(candidate offer.Offer) cluster.TemplateID {
	return r.Target.Template.For(candidate.Plan, r.Target.GPUTemplate).ID
}

func (r Request) serverSpec(owner server.Owner, candidate offer.Offer, userData secret.Text) server.Spec {
	class := r.Target.Class
	serverLabels, diskLabels := owner.Label(r.Claim, class.ServerLabels)
	return server.Spec{
		Hostname:   r.Claim.Hostname(),
		Zone:       r.Target.Cluster.Zone,
		Plan:       candidate.Plan.Name,
		Labels:     serverLabels.MarkedJoining(),
		Template:   r.template(candidate),
		Disk:       candidate.Disk,
		DiskLabels: diskLabels,
		NetworkID:  r.Target.Cluster.NetworkID,
		Interfaces: class.Interfaces(r.Target.Cluster),
		GroupID:    class.ServerGroupID,
		SSHKeys:    class.SSHKeys,
		UserData:   userData,
	}
}

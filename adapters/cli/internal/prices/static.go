package prices

import (
	"context"
	"net/netip"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// Static replaces the UpCloud API with fixed values: an ordinary cluster, in an account with no limits.
type Static struct {
	Cluster cluster.Cluster
	plans   []plan.Plan
	prices  pricing.List
}

// Template has the size of a UKS template. Only the size affects a price.
var Template = cluster.Template{ID: "01000000-0000-4000-8000-000000000000", SizeGB: 10, Public: true, RunsCloudInit: true}

// GetCluster implements ports.Clusters.
func (s *Static) GetCluster(context.Context, cluster.ID) (cluster.Cluster, error) {
	uks := s.Cluster
	uks.NodeGroupTemplates = []cluster.TemplateID{Template.ID}
	return uks, nil
}

// ListPlans implements ports.Prices.
func (s *Static) ListPlans(context.Context) ([]plan.Plan, error) { return s.plans, nil }

// GetPrices implements ports.Prices.
func (s *Static) GetPrices(context.Context, string) (pricing.List, error) { return s.prices, nil }

// GetAccount implements ports.Accounts.
func (*Static) GetAccount(context.Context) (quota.Account, error) { return quota.Account{}, nil }

// ListSoldOut implements ports.Prices.
func (*Static) ListSoldOut(context.Context, string) ([]string, error) { return nil, nil }

// CheckServerGroup implements ports.Clusters.
func (*Static) CheckServerGroup(context.Context, string) error { return nil }

// Address implements ports.ClusterDNS.
func (*Static) Address(context.Context) (netip.Addr, error) { return netip.IPv4Unspecified(), nil }

// GetControlPlane implements ports.Clusters.
func (*Static) GetControlPlane(context.Context, cluster.ID) (cluster.ControlPlane, error) {
	return cluster.ControlPlane{}, nil
}

// GetNetwork implements ports.Clusters.
func (*Static) GetNetwork(context.Context, string) (cluster.Network, error) {
	return cluster.Network{HasDefaultRoute: true}, nil
}

// ListTemplates implements ports.Clusters.
func (*Static) ListTemplates(context.Context) ([]cluster.Template, error) {
	return []cluster.Template{Template}, nil
}

// GetTemplate implements ports.Clusters.
func (*Static) GetTemplate(context.Context, cluster.TemplateID) (cluster.Template, error) {
	return Template, nil
}

// GetNodeLimits implements ports.Clusters.
func (s *Static) GetNodeLimits(context.Context) (map[string]int, error) {
	return map[string]int{s.Cluster.Plan: s.Cluster.MaxNodes}, nil
}

// TokenRefused implements ports.Accounts.
func (*Static) TokenRefused() bool { return false }

// Unreadable implements ports.Accounts.
func (*Static) Unreadable() []string { return nil }

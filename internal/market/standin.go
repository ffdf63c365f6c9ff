package market

import (
	"context"
	"net/netip"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// standIn answers for UpCloud as an ordinary cluster in an account with no limits would.
type standIn struct {
	cluster cluster.Cluster
	plans   []plan.Plan
	prices  pricing.List
}

// Template is as large as a UKS template, which is all that bears on a price.
var Template = cluster.Template{ID: "01000000-0000-4000-8000-000000000000", SizeGB: 10, Public: true, RunsCloudInit: true}

func (s *standIn) GetCluster(context.Context, cluster.ID) (cluster.Cluster, error) {
	uks := s.cluster
	uks.NodeGroupTemplates = []cluster.TemplateID{Template.ID}
	return uks, nil
}

func (s *standIn) ListPlans(context.Context) ([]plan.Plan, error) { return s.plans, nil }

func (s *standIn) GetPrices(context.Context, string) (pricing.List, error) { return s.prices, nil }

func (*standIn) GetAccount(context.Context) (quota.Account, error) { return quota.Account{}, nil }

func (*standIn) ListSoldOut(context.Context, string) ([]string, error) { return nil, nil }

func (*standIn) CheckServerGroup(context.Context, string) error { return nil }

func (*standIn) Address(context.Context) (netip.Addr, error) { return netip.IPv4Unspecified(), nil }

func (*standIn) GetControlPlane(context.Context, cluster.ID) (cluster.ControlPlane, error) {
	return cluster.ControlPlane{}, nil
}

func (*standIn) GetNetwork(context.Context, string) (cluster.Network, error) {
	return cluster.Network{HasDefaultRoute: true}, nil
}

func (*standIn) ListTemplates(context.Context) ([]cluster.Template, error) {
	return []cluster.Template{Template}, nil
}

func (*standIn) GetTemplate(context.Context, cluster.TemplateID) (cluster.Template, error) {
	return Template, nil
}

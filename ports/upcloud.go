package ports

import (
	"context"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Servers makes, finds, changes and removes servers. A change fails with fault.WrongState while the server is busy.
type Servers interface {
	// CreateServer sends the create request once. It returns when the server has an ID, before it boots.
	CreateServer(ctx context.Context, spec server.Spec) (server.Server, error)
	GetServer(ctx context.Context, id server.ID) (server.Server, error)
	// ListServers returns every server with all of these labels, or an error. It never returns
	// a partial list. The listing may lag, so a server that is missing from it may still exist.
	ListServers(ctx context.Context, labels server.Labels) ([]server.Server, error)
	StopServer(ctx context.Context, id server.ID, mode server.StopMode) error
	// RestartServer shuts down, cuts the power after the timeout, and starts the server again.
	RestartServer(ctx context.Context, id server.ID, timeout time.Duration) error
	// DeleteServer deletes a stopped server and leaves all its disks.
	DeleteServer(ctx context.Context, id server.ID) error
	// SetServerLabels replaces all of a server's labels.
	SetServerLabels(ctx context.Context, id server.ID, labels server.Labels) error
	// ListFirewallRules returns all of a server's rules in order, or an error.
	ListFirewallRules(ctx context.Context, id server.ID) ([]firewall.Rule, error)
	ReplaceFirewallRules(ctx context.Context, id server.ID, rules []firewall.Rule) error
	SetFirewall(ctx context.Context, id server.ID, on bool) error
}

// Disks finds and removes disks.
type Disks interface {
	GetDisk(ctx context.Context, id server.DiskID) (server.Disk, error)
	// ListDisks returns every disk with all of these labels. The listing may lag.
	ListDisks(ctx context.Context, labels server.Labels) ([]server.Disk, error)
	// DeleteDisk deletes a detached disk.
	DeleteDisk(ctx context.Context, id server.DiskID) error
	// SetDiskLabels replaces all of a disk's labels.
	SetDiskLabels(ctx context.Context, id server.DiskID, labels server.Labels) error
}

// Prices reads UpCloud's plans and prices.
type Prices interface {
	ListPlans(ctx context.Context) ([]plan.Plan, error)
	GetPrices(ctx context.Context, zone string) (pricing.List, error)
	// ListSoldOut names the plans that UpCloud reports as sold out in the zone.
	ListSoldOut(ctx context.Context, zone string) ([]string, error)
}

// Accounts reads the account that the token belongs to.
type Accounts interface {
	GetAccount(ctx context.Context) (quota.Account, error)
	// TokenRefused reports whether UpCloud refused the token when it last answered. It makes no call.
	TokenRefused() bool
	// Unreadable describes, sorted, what the latest responses held that could not be read. It makes no call.
	Unreadable() []string
}

// Clusters reads UpCloud's data about a managed cluster, and what its servers are made from.
type Clusters interface {
	GetCluster(ctx context.Context, id cluster.ID) (cluster.Cluster, error)
	GetControlPlane(ctx context.Context, id cluster.ID) (cluster.ControlPlane, error)
	GetNetwork(ctx context.Context, id string) (cluster.Network, error)
	// GetNodeLimits returns the most nodes that each plan of a control plane supports, by its name.
	GetNodeLimits(ctx context.Context) (map[string]int, error)
	ListTemplates(ctx context.Context) ([]cluster.Template, error)
	GetTemplate(ctx context.Context, id cluster.TemplateID) (cluster.Template, error)
	// CheckServerGroup succeeds if the group exists and the token may see it.
	CheckServerGroup(ctx context.Context, id string) error
}

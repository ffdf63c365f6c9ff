package ports

import (
	"context"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/plan"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Servers makes, finds and removes servers.
type Servers interface {
	// CreateServer sends the create request once. It returns when the server has an ID, before it boots.
	CreateServer(ctx context.Context, spec server.Spec) (server.Server, error)
	GetServer(ctx context.Context, id server.ID) (server.Server, error)
	// ListServers returns every server with all of these labels, or an error. It never returns
	// a partial list. The listing may lag, so a server that is missing from it may still exist.
	ListServers(ctx context.Context, labels server.Labels) ([]server.Server, error)
	// StopServer asks for a clean shutdown, and has the power cut after the timeout.
	StopServer(ctx context.Context, id server.ID, timeout time.Duration) error
	// RestartServer shuts down as StopServer does, and starts the server again.
	RestartServer(ctx context.Context, id server.ID, timeout time.Duration) error
	// DeleteServer deletes a stopped server and leaves all its disks.
	DeleteServer(ctx context.Context, id server.ID) error
	// SetServerLabels replaces all of a server's labels.
	SetServerLabels(ctx context.Context, id server.ID, labels server.Labels) error
}

// Power stops servers without a shutdown.
type Power interface {
	PowerOffServer(ctx context.Context, id server.ID) error
}

// Firewalls reads and changes the firewalls of servers. A change fails with fault.WrongState while the server is busy.
type Firewalls interface {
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
}

// Accounts reads the account that the token belongs to.
type Accounts interface {
	GetAccount(ctx context.Context) (quota.Account, error)
}

// GPUStock reads the availability of GPU plans.
type GPUStock interface {
	// ListSoldOut names the plans that UpCloud reports as sold out in the zone.
	ListSoldOut(ctx context.Context, zone string) ([]string, error)
}

// Clusters reads UpCloud's data about a managed cluster.
type Clusters interface {
	GetCluster(ctx context.Context, id cluster.ID) (cluster.Cluster, error)
	GetControlPlane(ctx context.Context, id cluster.ID) (cluster.ControlPlane, error)
	GetNetwork(ctx context.Context, id string) (cluster.Network, error)
}

// NodeGroups reads a cluster's own node groups.
type NodeGroups interface {
	// ListNodeGroups returns all of them with their nodes, or an error.
	ListNodeGroups(ctx context.Context, id cluster.ID) ([]nodegroup.Group, error)
}

// ClusterPlans reads the plans of control planes.
type ClusterPlans interface {
	// GetNodeLimits returns the most nodes that each plan supports, by its name.
	GetNodeLimits(ctx context.Context) (map[string]int, error)
}

// Templates reads boot templates.
type Templates interface {
	ListTemplates(ctx context.Context) ([]cluster.Template, error)
	GetTemplate(ctx context.Context, id cluster.TemplateID) (cluster.Template, error)
}

// ServerGroups reads server groups.
type ServerGroups interface {
	// CheckServerGroup succeeds if the group exists and the token may see it.
	CheckServerGroup(ctx context.Context, id string) error
}

// Access reports the status of the API token, without a call to UpCloud.
type Access interface {
	// TokenRefused reports whether UpCloud refused the token when it last answered.
	TokenRefused() bool
}

// Omissions reports what the latest responses held that could not be read, without a call to UpCloud.
type Omissions interface {
	// Unreadable describes each such entry, sorted.
	Unreadable() []string
}

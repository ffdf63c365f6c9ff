package ports

import (
	"context"
	"net/netip"
	"time"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/join"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/secret"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Attempts keeps each NodeClaim's launch attempt where a restart cannot lose it.
type Attempts interface {
	// Last reads from the API server, not from a cache. It returns the zero Attempt if there is none.
	Last(ctx context.Context, claim server.Claim) (server.Attempt, error)
	// Replace stores next only if previous is still what is stored, so that only one
	// of two controllers continues. The zero Attempt means none.
	Replace(ctx context.Context, claim server.Claim, previous, next server.Attempt) error
}

// Credentials issues and revokes the credentials with which nodes join.
type Credentials interface {
	// Issue makes a credential that is valid only for the NodeClaim's node name.
	Issue(ctx context.Context, claim server.Claim) (join.Credential, error)
	// Revoke deletes a token. A missing token or an empty ID is not an error.
	Revoke(ctx context.Context, tokenID string) error
}

// UserData writes the document that turns a server into a node.
type UserData interface {
	Render(node join.Node) (secret.Text, error)
}

// ClusterDNS finds the address at which pods resolve names.
type ClusterDNS interface {
	// Address returns the zero Addr if the cluster has no DNS Service.
	Address(ctx context.Context) (netip.Addr, error)
}

// LaunchedClaim is a NodeClaim that has a server.
type LaunchedClaim struct {
	server.Member

	Plan string
	// NodeName is empty until the node has registered.
	NodeName  string
	Deleting  bool
	Rebooting bool
	// DeleteAt is zero unless the server is known to be stopped.
	DeleteAt time.Time
}

// Claims reads and deletes NodeClaims.
type Claims interface {
	// Launched reads from a cache, and so may be out of date.
	Launched(ctx context.Context) ([]LaunchedClaim, error)
	// ListLive lists all NodeClaims, from the API server and not from a cache.
	ListLive(ctx context.Context) (server.ClaimList, error)
	// Interrupt deletes a NodeClaim whose server was stopped or deleted, and records the reason on it.
	Interrupt(ctx context.Context, claim server.Claim, why string) error
	// KeptBy says what keeps the NodeClaim's stopped server until an operator acts.
	KeptBy(ctx context.Context, claim server.Claim) (protection.Blocker, error)
	// Vacate records that the NodeClaim's server is stopped, and frees its pods and volumes for other nodes. It may be repeated.
	Vacate(ctx context.Context, claim server.Claim, deleteAt time.Time, why string) error
	// Resume undoes Vacate for a server that runs again, once its node is back. It is repeated until then.
	Resume(ctx context.Context, claim server.Claim) error
}

// Nodes reads Nodes from the API server, not from a cache, and removes them.
type Nodes interface {
	// List returns the Nodes that Karpenter made.
	List(ctx context.Context) ([]server.Node, error)
	// RunsPods reports whether the Node has pods besides those that every Node gets.
	RunsPods(ctx context.Context, name string) (bool, error)
	// LastHeartbeat is zero for a Node that has never sent a heartbeat, or has no name.
	LastHeartbeat(ctx context.Context, name string) (time.Time, error)
	Delete(ctx context.Context, name string) error
	// IsCluster reports whether these Nodes belong to that control plane.
	IsCluster(controlPlane cluster.ControlPlane) bool
}

// Events reports what concerns the whole fleet, and so has no object of its own.
type Events interface {
	Normal(ctx context.Context, reason, format string, args ...any)
	// Warning is for something that the operator may have to act on.
	Warning(ctx context.Context, reason, format string, args ...any)
}

// State stores what must survive a restart of the controller, or a change of leader.
// Its methods fail with fault.Denied if the controller lacks the right to use it.
type State interface {
	// Load returns nothing if nothing has been saved yet.
	Load(ctx context.Context) (map[string]string, error)
	// Save replaces all that is stored.
	Save(ctx context.Context, parts map[string]string) error
}

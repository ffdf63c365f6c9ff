// Package cleanup finds the servers and disks that a cluster has left behind, and checks whether they may be deleted.
package cleanup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	usecase "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/cleanup"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Config is what Inspect needs.
type Config struct {
	ClusterID cluster.ID
	Clusters  ports.Clusters
	Cleaner   *usecase.Cleaner
	// Cluster is nil if there is no usable kubeconfig. ClusterErr then says why.
	Cluster    *connection.Cluster
	ClusterErr error
}

// Row is a leftover as it is shown.
type Row struct {
	Kind     string  `json:"kind"`
	Name     string  `json:"name"`
	UUID     string  `json:"uuid"`
	Plan     string  `json:"plan,omitempty"`
	RootDisk string  `json:"rootDisk,omitempty"`
	PerHour  float64 `json:"perHour"`
	Currency string  `json:"currency"`
	InUse    bool    `json:"inUse"`
}

// Inspection is what cleanup would delete.
type Inspection struct {
	Leftovers []usecase.Leftover
	Rows      []Row
	// Refusal is why nothing may be deleted. It is nil if everything may.
	Refusal  error
	Identity Identity
}

// Inspect lists the leftovers and checks whether they may be deleted. It changes nothing.
func Inspect(ctx context.Context, c Config) (Inspection, error) {
	leftovers, err := c.Cleaner.Find(ctx, usecase.NoClaims)
	if err != nil {
		return Inspection{}, advice.Advise(err, "check the token")
	}
	// The cluster is read second, so that everything listed already had its NodeClaim.
	used := sets.New[string]()
	kubernetesErr := c.ClusterErr
	if kubernetesErr == nil {
		used, kubernetesErr = usedByCluster(ctx, c.Cluster)
	}
	controlPlane, controlPlaneErr := c.Clusters.GetControlPlane(ctx, c.ClusterID)
	_, clusterErr := c.Clusters.GetCluster(ctx, c.ClusterID)
	hasNodeGroups, listErr := c.Cleaner.ClusterHasNodeGroups(ctx)

	rows := rowsOf(leftovers, used)
	readErr := cmp.Or(kubernetesErr, controlPlaneErr)
	evidence := server.CleanupEvidence{
		ClusterNotFound:   errors.Is(clusterErr, fault.NotFound),
		NoNodeGroups:      listErr == nil && !hasNodeGroups,
		KubernetesRefused: apierrors.IsForbidden(kubernetesErr) || apierrors.IsUnauthorized(kubernetesErr),
		Compared:          readErr == nil,
		SameCluster:       readErr == nil && c.Cluster.Nodes.IsCluster(controlPlane),
		InUse:             slices.ContainsFunc(rows, func(r Row) bool { return r.InUse }),
	}
	identity, err := identify(ctx, c, evidence.ClusterNotFound, len(rows) > 0)
	if err != nil {
		return Inspection{}, advice.Advise(err, "check the token")
	}
	return Inspection{Leftovers: leftovers, Rows: rows, Refusal: refusal(evidence.Decide(), readErr), Identity: identity}, nil
}

func refusal(decision server.CleanupDecision, readErr error) error {
	switch decision {
	case server.CleanupAllowed:
		return nil
	case server.CleanupInUse:
		return errors.New("the cluster still uses some of these, so nothing is deleted; delete its NodePools, NodeClaims and their Nodes first, " +
			"or pass --orphans to delete only what has no NodeClaim")
	case server.CleanupWrongCluster:
		return errors.New("the cluster may still exist, and the kubeconfig is for another cluster, so nothing is deleted; pass its --kubeconfig")
	default:
		return fmt.Errorf("the cluster may still exist, and cleanup cannot check whether it uses these (%w), so nothing is deleted; pass its --kubeconfig", readErr)
	}
}

// usedByCluster returns the UUIDs of servers and disks, and the UIDs of NodeClaims. With an error, it returns those that it could read.
func usedByCluster(ctx context.Context, kubernetes *connection.Cluster) (sets.Set[string], error) {
	claims, err := claimsOf(ctx, kubernetes)
	if err != nil {
		return sets.New[string](), err
	}
	used, err := serversOfReadyNodes(ctx, kubernetes)
	for _, member := range claims {
		used.Insert(member.Claim.UID, string(member.Server), string(member.RootDisk))
	}
	return used.Delete(""), err
}

func rowsOf(leftovers []usecase.Leftover, used sets.Set[string]) []Row {
	rows := []Row{}
	for _, l := range leftovers {
		row := Row{Kind: "server", Name: l.Server.Hostname, UUID: string(l.Server.ID), Plan: l.Server.Plan, RootDisk: string(l.Disk.ID)}
		if l.Server.ID == "" {
			row = Row{Kind: "disk", Name: l.Disk.Title, UUID: string(l.Disk.ID)}
		}
		row.PerHour = l.Rate.PerHour()
		row.Currency = l.Currency
		row.InUse = used.HasAny(row.UUID, l.Server.Claim().UID)
		rows = append(rows, row)
	}
	return rows
}

// removalTimeout is much longer than the timeout for stopping a server.
const removalTimeout = 10 * time.Minute

// Delete removes all the leftovers in parallel, and waits until they are gone.
func Delete(ctx context.Context, cleaner *usecase.Cleaner, leftovers []usecase.Leftover) error {
	ctx, cancel := context.WithTimeout(ctx, removalTimeout)
	defer cancel()
	errs := make([]error, len(leftovers))
	var removals sync.WaitGroup
	for i, l := range leftovers {
		removals.Go(func() { errs[i] = cleaner.Remove(ctx, l) })
	}
	removals.Wait()
	if err := errors.Join(errs...); err != nil {
		return fmt.Errorf("%w\nsome were not deleted; run cleanup again", err)
	}
	return nil
}

// typoEdits is far fewer than two random UUIDs differ by.
const typoEdits = 6

// Identity says whether the cluster ID may be wrong.
type Identity struct {
	// Unknown is set if UpCloud has no such cluster, or shows none to the token.
	Unknown bool
	// Others counts the Karpenter servers of each other cluster. It is read only if nothing has this cluster's ID.
	Others map[cluster.ID]int
	// Meant is the one of Others that an unknown ID is a misspelling of, if any.
	Meant cluster.ID
}

func identify(ctx context.Context, c Config, unknown, foundAny bool) (Identity, error) {
	identity := Identity{Unknown: unknown}
	if foundAny {
		return identity, nil
	}
	var err error
	identity.Others, err = c.Cleaner.OtherClusters(ctx)
	for other := range identity.Others {
		if _, edits := spelling.Nearest(string(c.ClusterID), []string{string(other)}); unknown && edits <= typoEdits {
			identity.Meant = other
		}
	}
	return identity, err
}

package snapshot

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// Objects is what the rules of protection are read from. A cache may share the items, so they must not be changed.
type Objects struct {
	Pods         corev1.PodList
	Nodes        corev1.NodeList
	NodeClaims   karpv1.NodeClaimList
	NodePools    karpv1.NodePoolList
	Volumes      corev1.PersistentVolumeList
	VolumeClaims corev1.PersistentVolumeClaimList

	// HasWorkloads is set once the other lists have been read. Without them, no pod gets a successor.
	HasWorkloads bool
	Deployments  appsv1.DeploymentList
	ReplicaSets  appsv1.ReplicaSetList
	Services     corev1.ServiceList
	Quotas       corev1.ResourceQuotaList
}

// List reads all but the workloads. A cluster without Karpenter's CRDs has no NodeClaim and no NodePool.
func List(ctx context.Context, reader client.Reader) (*Objects, error) {
	o := &Objects{}
	return o, listAll(ctx, reader, &o.Nodes, &o.Pods, &o.NodeClaims, &o.NodePools, &o.Volumes, &o.VolumeClaims)
}

// ListWorkloads reads the other lists.
func (o *Objects) ListWorkloads(ctx context.Context, reader client.Reader) error {
	err := listAll(ctx, reader, &o.Deployments, &o.ReplicaSets, &o.Services, &o.Quotas)
	o.HasWorkloads = err == nil
	return err
}

func listAll(ctx context.Context, reader client.Reader, lists ...client.ObjectList) error {
	for _, list := range lists {
		if err := reader.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil && !meta.IsNoMatchError(err) {
			return fmt.Errorf("reading the cluster: %w", err)
		}
	}
	return nil
}

// Source returns the cluster as it is now.
type Source func(context.Context) (*Snapshot, error)

// MayReadWorkloads is false if RBAC lacks the right to list Deployments or the kinds that go with them.
// A cache would wait for ever for a kind that it may not read, so that must be known before.
type MayReadWorkloads bool

// NewSource is for the controller.
func NewSource(clk clock.PassiveClock, cached client.Reader, mayReadWorkloads MayReadWorkloads, history *state.History) Source {
	return func(ctx context.Context) (*Snapshot, error) {
		objects, err := List(ctx, cached)
		if err == nil && mayReadWorkloads {
			err = objects.ListWorkloads(ctx, cached)
		}
		if err != nil {
			return nil, err
		}
		return NewSnapshot(objects, history.Moves(), clk.Now()), nil
	}
}

// Node describes one node as it is now.
func (s Source) Node(ctx context.Context, name string) (*protection.Node, error) {
	current, err := s(ctx)
	if err != nil {
		return nil, err
	}
	return current.Node(name), nil
}

// Package snapshot describes a cluster at one moment, in the values of package protection.
package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// stuckAfter is how long after its grace period core stops waiting for a terminating pod.
const stuckAfter = time.Minute

// Snapshot is a cluster at one moment, as the rules of protection see it. It never changes, so it is safe for concurrent use.
type Snapshot struct {
	Taken time.Time

	nodes map[string]*protection.Node
	pods  map[types.UID]*protection.Pod
	// sources and owners lead back to the objects.
	sources map[*protection.Pod]*corev1.Pod
	owners  map[*protection.Workload]metav1.OwnerReference
	quotas  []corev1.ResourceQuota
}

// NewSnapshot takes the recent moves, if they are known.
func NewSnapshot(objects *Objects, moves protection.Moves, now time.Time) *Snapshot {
	volumes := indexVolumes(objects)
	workloads := indexWorkloads(objects)
	s := &Snapshot{
		Taken: now, nodes: describeNodes(objects, volumes), quotas: objects.Quotas.Items, owners: workloads.owners,
		pods:    make(map[types.UID]*protection.Pod, len(objects.Pods.Items)),
		sources: make(map[*protection.Pod]*corev1.Pod, len(objects.Pods.Items)),
	}
	for _, source := range lo.ToSlicePtr(objects.Pods.Items) {
		isStuck := source.DeletionTimestamp != nil && now.Sub(source.DeletionTimestamp.Time) > stuckAfter
		if podutils.IsTerminal(source) || podspec.IsPerNode(source) || isStuck {
			continue
		}
		pod := describePod(source, now)
		volumeClaims := podspec.VolumeClaimsOf(source)
		pod.UsesNodeDisk = volumes.onNodeDisk.HasAny(volumeClaims...)
		pod.Node = s.nodes[source.Spec.NodeName]
		pod.Workload = workloads.of(source)
		s.add(pod, source)
		pod.IsTied = topology.NeedsItsReplicas(source) || slices.ContainsFunc(volumeClaims, volumes.shared.Has)
		if pod.Workload != nil && (pod.IsTied || volumes.exclusive.HasAny(volumeClaims...)) {
			pod.Workload.Succession = protection.NoSurge
		}
	}
	for _, node := range s.nodes {
		slices.SortFunc(node.Pods, func(a, b *protection.Pod) int { return cmp.Compare(a.Name, b.Name) })
	}
	moves.Keep(workloads.byID)
	return s
}

func (s *Snapshot) add(pod *protection.Pod, source *corev1.Pod) {
	s.pods[source.UID] = pod
	s.sources[pod] = source
	if pod.Workload != nil {
		pod.Workload.Pods = append(pod.Workload.Pods, pod)
	}
	if pod.Node != nil && !pod.IsTerminating {
		pod.Node.Pods = append(pod.Node.Pods, pod)
	}
}

// Node returns an empty node in place of one that does not exist.
func (s *Snapshot) Node(name string) *protection.Node {
	return cmp.Or(s.nodes[name], &protection.Node{Name: name})
}

// Pod returns nil for a pod that is not on a node, and for one that protects nothing.
func (s *Snapshot) Pod(source *corev1.Pod) *protection.Pod {
	if pod := s.pods[source.UID]; pod != nil && pod.Node != nil {
		return pod
	}
	return nil
}

// Source returns the object, which must not be changed.
func (s *Snapshot) Source(pod *protection.Pod) *corev1.Pod { return s.sources[pod] }

// Owner returns enough of the pod's workload to give it an event. For a pod with no owner, that is the pod.
func (s *Snapshot) Owner(pod *protection.Pod) client.Object {
	owner, found := s.owners[pod.Workload]
	if !found {
		return s.sources[pod].DeepCopy()
	}
	return &metav1.PartialObjectMetadata{
		TypeMeta:   metav1.TypeMeta{APIVersion: owner.APIVersion, Kind: owner.Kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: s.sources[pod].Namespace, Name: owner.Name, UID: owner.UID},
	}
}

// Check says whether the nodes may be removed together.
func (s *Snapshot) Check(reason protection.Reason, names ...string) protection.Verdict {
	nodes := lo.Map(names, func(name string, _ int) *protection.Node { return s.Node(name) })
	verdict := protection.Check(nodes, reason, s.Taken)
	if !verdict.Blocker.Blocks() && !verdict.Forced {
		verdict.Blocker = s.quotaBlocker(verdict.ToRelease)
	}
	return verdict
}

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

// List reads all but the volumes and the workloads. A cluster without Karpenter's CRDs has no NodeClaim and no NodePool.
func List(ctx context.Context, reader client.Reader) (*Objects, error) {
	o := &Objects{}
	return o, listAll(ctx, reader, &o.Nodes, &o.Pods, &o.NodeClaims, &o.NodePools)
}

// ListVolumes reads the volumes and their claims.
func (o *Objects) ListVolumes(ctx context.Context, reader client.Reader) error {
	return listAll(ctx, reader, &o.Volumes, &o.VolumeClaims)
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
		err = errors.Join(err, objects.ListVolumes(ctx, cached))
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

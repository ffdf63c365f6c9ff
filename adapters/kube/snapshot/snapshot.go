package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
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
		if pod.Workload != nil && volumes.exclusive.HasAny(volumeClaims...) {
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
	nodes := make([]*protection.Node, len(names))
	for i, name := range names {
		nodes[i] = s.Node(name)
	}
	verdict := protection.Check(nodes, reason, s.Taken)
	if !verdict.Blocker.Blocks() && !verdict.Forced {
		verdict.Blocker = s.quotaBlocker(verdict.ToRelease)
	}
	return verdict
}

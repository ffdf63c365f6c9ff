package core

import (
	"context"
	"hash/maphash"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/state"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
)

// maxSkipTime bounds how long the methods for price miss a change that observe does not see, such as the end of a back-off.
// They run again at each whole minute, which is when a budget's schedule opens.
const maxSkipTime = time.Minute

// reasons says which of the disruption methods run in a pass.
type reasons struct{ repair, drift, price bool }

func (r reasons) has(reason karpv1.DisruptionReason) bool {
	switch reason {
	case karpv1.DisruptionReasonUnhealthy:
		return r.repair
	case karpv1.DisruptionReasonDrifted:
		return r.drift
	default:
		return r.price
	}
}

// methodSelector decides which methods can act. Core copies every node and its pods for each method that it runs, in every pass.
type methodSelector struct {
	// last is what the last complete pass began with.
	last observation
	// priceDueAt is when the methods for price run again if nothing changes.
	priceDueAt time.Time
	// podChanges counts the changes of pods and PodDisruptionBudgets. Informers add to it.
	podChanges atomic.Int64
}

// observation is the cluster at the start of a pass, as far as it decides which methods can act.
type observation struct {
	hasUnhealthy, hasDrifted bool
	// changedAt moves when a pod ends, or when a node or a NodePool changes in a way that may allow consolidation.
	changedAt     time.Time
	podChanges    int64
	nodes         map[string]nodeObservation
	unschedulable []types.UID
}

type nodeObservation struct {
	claimVersion string
	isNominated  bool
	// settings covers the Node's labels, annotations and taints. Its status changes every few minutes, and allows nothing.
	settings uint64
}

func (s *Stack) observe(ctx context.Context) (observation, error) {
	o := observation{changedAt: s.Cluster.ConsolidationState(), podChanges: s.methodSelector.podChanges.Load(), nodes: map[string]nodeObservation{}}
	for node := range s.Cluster.Nodes() {
		if node.NodeClaim == nil || node.Node == nil {
			continue
		}
		o.hasUnhealthy = o.hasUnhealthy || s.isPastToleration(*node)
		o.hasDrifted = o.hasDrifted || nodeclaim.DriftReason(node.NodeClaim) != ""
		o.nodes[node.Node.Name] = nodeObservation{node.NodeClaim.ResourceVersion, node.Nominated(s.clock), hashSettings(node.Node)}
	}
	pods, err := s.UnschedulablePods(ctx)
	for _, pod := range pods {
		o.unschedulable = append(o.unschedulable, pod.UID)
	}
	return o, err
}

// isPastToleration leaves the NodeClaim out, because core may write to its conditions when it reads them. That errs towards true.
func (s *Stack) isPastToleration(node state.StateNode) bool {
	node.NodeClaim = nil
	return node.GetRepairResult(s.clock.Now()).Action != ""
}

var settingsSeed = maphash.MakeSeed()

// hashSettings adds the hashes up, so that their order does not matter.
func hashSettings(node *corev1.Node) (sum uint64) {
	for _, pairs := range []map[string]string{node.Labels, node.Annotations} {
		for key, value := range pairs {
			sum += maphash.Comparable(settingsSeed, [2]string{key, value})
		}
	}
	for _, taint := range node.Spec.Taints {
		sum += maphash.Comparable(settingsSeed, [2]string{taint.Key, string(taint.Effect)})
	}
	return sum
}

// begin returns the methods to run. Repair and drift run once more when nothing calls for them any longer, to clear their metrics.
func (a *methodSelector) begin(current observation, now time.Time) reasons {
	isFirst := a.last.nodes == nil
	isUnchanged := current.changedAt.Equal(a.last.changedAt) && current.podChanges == a.last.podChanges &&
		maps.Equal(current.nodes, a.last.nodes) && slices.Equal(current.unschedulable, a.last.unschedulable)
	due := reasons{
		repair: isFirst || current.hasUnhealthy || a.last.hasUnhealthy,
		drift:  isFirst || current.hasDrifted || a.last.hasDrifted,
		price:  !isUnchanged || !now.Before(a.priceDueAt),
	}
	if due.price {
		a.priceDueAt = now.Truncate(maxSkipTime).Add(maxSkipTime)
	}
	return due
}

// ReconsiderAt makes the methods for price run in the first pass from that time on. Only a method may call it, for what it waits for.
func (s *Stack) ReconsiderAt(at time.Time) {
	if at.Before(s.methodSelector.priceDueAt) {
		s.methodSelector.priceDueAt = at
	}
}

package drain

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	// turnGap covers the moment in which a workload has deleted one pod, and the cache does not yet show the next.
	turnGap = 3 * time.Second
	// stayingMaxAge is longer than the drain before a reboot.
	stayingMaxAge = 5 * time.Minute
)

// drained is a pod on a node that is being drained.
type drained struct {
	*protection.Pod

	snapshot *snapshot.Snapshot
	claim    *karpv1.NodeClaim
	removal  nodeclaim.Removal
}

// describe reports false for a pod that is not moved, such as a DaemonSet's.
func (g *Gate) describe(ctx context.Context, source *corev1.Pod) (_ drained, isMoved bool, _ error) {
	if podspec.IsPerNode(source) || !podutils.IsActive(source) {
		return drained{}, false, nil
	}
	var node corev1.Node
	if err := g.client.Get(ctx, client.ObjectKey{Name: source.Spec.NodeName}, &node, client.UnsafeDisableDeepCopy); err != nil {
		return drained{}, false, client.IgnoreNotFound(err)
	}
	claims, err := nodeutils.GetNodeClaims(ctx, g.client, &node)
	if err != nil || len(claims) == 0 {
		return drained{}, false, err
	}
	snapshot, err := g.snapshot(ctx)
	if err != nil {
		return drained{}, false, err
	}
	pod := snapshot.Pod(source)
	if pod == nil {
		return drained{}, false, askAgain(source) // The pod is newer than the snapshot.
	}
	return drained{Pod: pod, snapshot: snapshot, claim: claims[0], removal: nodeclaim.RemovalOf(claims[0])}, true, nil
}

// askAgain is a conflict. Core then logs nothing, and asks again in a second.
func askAgain(pod *corev1.Pod) error {
	return apierrors.NewConflict(corev1.Resource("pods"), pod.Name, errNotYet)
}

// Evict holds an eviction back only in a drain that we have chosen. A terminationGracePeriod ends any wait, because core then deletes the pod.
func (g *Gate) Evict(ctx context.Context, source *corev1.Pod, evict func() error) error {
	pod, isMoved, err := g.describe(ctx, source)
	if err != nil {
		return err
	}
	if !isMoved {
		return evict()
	}
	step := protection.Evict
	if pod.removal.IsOurChoice() {
		step = pod.NextStep(pod.removal.At, pod.snapshot.Taken)
	}
	switch step {
	case protection.Evict:
		return g.report(ctx, pod, evict())
	case protection.EvictAlone:
		if g.turns.take(pod.Workload) {
			return g.report(ctx, pod, g.turns.keepUnless(pod.Workload, evict()))
		}
	case protection.AwaitTurn:
		g.turns.extend(pod.Workload)
	case protection.Release:
		if err := g.release(ctx, pod.snapshot, pod.Pod); err != nil {
			return err
		}
	case protection.Wait:
	}
	return askAgain(source)
}

// ForceOut is the deletion of a pod at the end of a drain's limit. A node that is only rebooted keeps the pod, with its local data.
func (g *Gate) ForceOut(ctx context.Context, source *corev1.Pod, remove func() error) error {
	// A failure to describe the pod must not hold up a terminationGracePeriod.
	pod, isMoved, _ := g.describe(ctx, source)
	switch {
	case !isMoved:
		return remove()
	case pod.claim.DeletionTimestamp != nil || pod.Node.Unprotected:
		return g.report(ctx, pod, remove())
	}
	g.staying.Set(source.UID, true, stayingMaxAge)
	return apierrors.NewNotFound(corev1.Resource("pods"), source.Name) // Core's queue then forgets the pod.
}

// StaysThroughReboot hides such a pod from the reboot, which would wait five minutes for its deletion.
func (g *Gate) StaysThroughReboot(pod corev1.Pod) bool {
	_, stays := g.staying.Get(pod.UID)
	return stays
}

// report takes the outcome of an eviction, and returns it.
func (g *Gate) report(ctx context.Context, pod drained, err error) error {
	if err != nil {
		return err
	}
	if !pod.IsReleased() {
		g.recordMove(pod.Pod, podspec.GracePeriodOf(pod.snapshot.Source(pod.Pod)))
	}
	currency := g.catalog.Currency()
	g.recorder.Publish(podEvicted(pod.snapshot.Owner(pod.Pod), pod.Pod, pod.removal, currency))
	g.meter.Count(ctx, ports.Evictions, map[string]string{"nodepool": pod.claim.Labels[karpv1.NodePoolLabelKey], "reason": string(pod.removal.Reason)})
	return nil
}

// turns lets one pod of a workload be evicted at a time. Core evicts a node's pods all at once.
type turns struct {
	mu    sync.Mutex
	taken *expiring.Expiring
}

func (t *turns) take(workload *protection.Workload) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, isTaken := t.taken.Get(workload.ID); isTaken {
		return false
	}
	t.extend(workload)
	return true
}

func (t *turns) extend(workload *protection.Workload) { t.taken.Set(workload.ID, true, turnGap) }

// keepUnless gives the turn back if the eviction was refused, so that a pod which a PodDisruptionBudget blocks holds up no other.
func (t *turns) keepUnless(workload *protection.Workload, err error) error {
	if apierrors.IsTooManyRequests(err) {
		t.taken.Delete(workload.ID)
	} else {
		t.extend(workload)
	}
	return err
}

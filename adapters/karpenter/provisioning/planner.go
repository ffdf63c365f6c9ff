// Package provisioning plans the nodes for a batch of pods.
//
// Core's scheduler decides which NodePool each pod gets, and what it may share a node with. It fills the largest
// instance type, so its NodeClaims are then packed again, for the lowest price and within every bound.
package provisioning

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
)

// solveTimeout is the same as core's. The pods that have been scheduled by then get their nodes.
const solveTimeout = time.Minute

// PatchChecker says whether pods can be given the toleration of a reservation.
type PatchChecker interface {
	CanPatch(ctx context.Context, pool *karpv1.NodePool, pods []*corev1.Pod) bool
}

// Planner is used by the provisioner, by drift and repair, and by the estimate command.
type Planner struct {
	Client      client.Client
	Cluster     *state.Cluster
	Provisioner *coreprovisioning.Provisioner
	// CloudProvider is the one that core's scheduler has, with NodeOverlays applied.
	CloudProvider cloudprovider.CloudProvider
	InstanceTypes *instancetype.Provider
	Patcher       PatchChecker
	// IgnoreAccountBounds plans as if quota and the cluster's node cap did not exist.
	IgnoreAccountBounds bool
}

// Plan schedules the pods on the nodes and on new NodeClaims. moving holds the pods that are on nodes being deleted.
// It changes the pods and the nodes, so they must be copies.
func (p Planner) Plan(ctx context.Context, pods []*corev1.Pod, nodes state.StateNodes, moving sets.Set[types.UID]) (corescheduling.Results, error) {
	limited, err := p.limitedPools(ctx)
	if err != nil {
		return corescheduling.Results{}, err
	}
	if len(limited) == 0 {
		return p.plan(ctx, pods, nodes, moving)
	}
	copies := make(state.StateNodes, len(nodes))
	for i, node := range nodes {
		copies[i] = node.DeepCopy()
	}
	results, err := p.plan(ctx, pods, nodes, moving)
	isLimited := func(claim *corescheduling.NodeClaim) bool { return limited.Has(claim.NodePoolName) }
	if err != nil || len(results.PodErrors) == 0 || !slices.ContainsFunc(results.NewNodeClaims, isLimited) {
		return results, err
	}
	// Core may have rejected pods for a limit that a tighter packing would keep.
	tighter, err := p.plan(withoutLimits(ctx), pods, copies, moving)
	if err != nil || len(tighter.PodErrors) <= len(results.PodErrors) {
		return tighter, err
	}
	return results, nil
}

func (p Planner) plan(ctx context.Context, pods []*corev1.Pod, nodes state.StateNodes, moving sets.Set[types.UID]) (corescheduling.Results, error) {
	reserved := liftReservations(nodes)
	restricted, err := p.keepOffSpotOnlyPools(ctx, pods)
	if err != nil {
		return corescheduling.Results{}, err
	}
	scheduler, err := p.Provisioner.NewScheduler(ctx, restricted, nodes, moving, schedulerOptions(ctx)...)
	if err != nil {
		return corescheduling.Results{}, err
	}
	others, err := p.placeAsPlanned(ctx, scheduler, restricted, reserved)
	if err != nil {
		return corescheduling.Results{}, err
	}
	solveCtx, cancel := context.WithTimeout(ctx, solveTimeout)
	defer cancel()
	results, err := scheduler.Solve(solveCtx, others)
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return corescheduling.Results{}, err
	}
	results, err = p.Repack(ctx, results.TruncateInstanceTypes(ctx, corescheduling.MaxInstanceTypes), nodes)
	if err != nil {
		return corescheduling.Results{}, err
	}
	for _, claim := range results.NewNodeClaims {
		RestorePoolHash(claim)
	}
	results.PodErrors = byOriginalPod(results.PodErrors, pods)
	return results, nil
}

func schedulerOptions(ctx context.Context) []corescheduling.Options {
	settings := options.FromContext(ctx)
	chosen := []corescheduling.Options{
		corescheduling.DisableReservedCapacityFallback,
		corescheduling.NumConcurrentReconciles(int(math.Ceil(float64(settings.CPURequests) / 1000))),
		corescheduling.MinValuesPolicy(settings.MinValuesPolicy),
	}
	if settings.PreferencePolicy == options.PreferencePolicyIgnore {
		chosen = append(chosen, corescheduling.IgnorePreferences)
	}
	return chosen
}

// requirementsOf is what core's scheduler requires for a pod. Core has already removed the preferences that it could not meet.
func requirementsOf(ctx context.Context, pod *corev1.Pod) scheduling.Requirements {
	if options.FromContext(ctx).PreferencePolicy == options.PreferencePolicyIgnore {
		return scheduling.NewStrictPodRequirements(pod)
	}
	return scheduling.NewPodRequirements(pod)
}

// byOriginalPod replaces the copies that core's NodeClaims hold.
func byOriginalPod(podErrors map[*corev1.Pod]error, pods []*corev1.Pod) map[*corev1.Pod]error {
	byUID := make(map[types.UID]error, len(podErrors))
	for pod, err := range podErrors {
		byUID[pod.UID] = err
	}
	original := make(map[*corev1.Pod]error, len(podErrors))
	for _, pod := range pods {
		if err, failed := byUID[pod.UID]; failed {
			original[pod] = err
		}
	}
	return original
}

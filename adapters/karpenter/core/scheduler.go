package core

import (
	"context"
	"math"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"
)

// NewScheduler returns core's scheduler for a batch, with the options that core gives its own.
func (s *Stack) NewScheduler(ctx context.Context, batch Batch) (*corescheduling.Scheduler, error) {
	return s.provisioner.NewScheduler(ctx, batch.Pods, batch.Nodes, batch.Moving, schedulerOptions(ctx)...)
}

// Validate says why core would ignore a pending pod.
func (s *Stack) Validate(ctx context.Context, pod *corev1.Pod) error {
	return s.provisioner.Validate(ctx, pod)
}

// ErrNoNodePools and ErrAvoidsKarpenter are the errors of core's that callers tell apart.
var (
	ErrNoNodePools     = coreprovisioning.ErrNodePoolsNotFound
	ErrAvoidsKarpenter = coreprovisioning.KarpenterManagedLabelDoesNotExistError
)

// Solve also returns, with a context's error, the pods that were scheduled by then.
func Solve(ctx context.Context, scheduler *corescheduling.Scheduler, pods []*corev1.Pod) (corescheduling.Results, error) {
	results, err := scheduler.Solve(ctx, pods)
	for _, claim := range results.NewNodeClaims {
		restorePoolHash(claim)
	}
	return results.TruncateInstanceTypes(ctx, corescheduling.MaxInstanceTypes), err
}

// ExistingNodes returns the scheduler's nodes, which core gives out only as part of a result.
func ExistingNodes(ctx context.Context, scheduler *corescheduling.Scheduler) ([]*corescheduling.ExistingNode, error) {
	empty, err := scheduler.Solve(injection.WithControllerName(ctx, "provisioner.planned"), nil)
	return empty.ExistingNodes, err
}

// AddToNode reports false if core's rules do not allow the pod there. Core's scheduler then handles the pod, and reports any error.
func (s *Stack) AddToNode(ctx context.Context, node *corescheduling.ExistingNode, pod *corev1.Pod) bool {
	if podutils.HasDRARequirements(pod) {
		return false
	}
	volumes, err := scheduling.GetVolumes(ctx, s.Client, pod)
	if err != nil {
		return false
	}
	volumeRequirements, err := corescheduling.NewVolumeTopology(s.Client).GetRequirements(ctx, pod)
	if err != nil {
		return false
	}
	required := scheduling.NewStrictPodRequirements(pod)
	data := &corescheduling.PodData{Requests: resources.RequestsForPods(pod), Requirements: required, StrictRequirements: required, VolumeRequirements: volumeRequirements}
	narrowed, _, err := node.CanAdd(ctx, pod, data, volumes, nil)
	if err != nil {
		return false
	}
	node.Add(ctx, pod, data, narrowed, volumes, nil)
	return true
}

// CloseNode keeps core's scheduler from adding any further pod to the node.
func CloseNode(ctx context.Context, node *corescheduling.ExistingNode) {
	// Each pod requests one of the resource "pods".
	all := &corescheduling.PodData{Requests: corev1.ResourceList{corev1.ResourcePods: *resource.NewQuantity(math.MaxInt32, resource.DecimalSI)}}
	requirements := scheduling.NewLabelRequirements(node.Labels())
	requirements.Add(scheduling.NewRequirement(corev1.LabelHostname, corev1.NodeSelectorOpIn, node.HostName()))
	node.Add(ctx, &corev1.Pod{}, all, requirements, nil, nil)
	node.Pods = node.Pods[:len(node.Pods)-1]
}

// IgnoresPreferences reports whether core is set to plan for what pods require, and for nothing else.
func IgnoresPreferences(ctx context.Context) bool {
	return options.FromContext(ctx).PreferencePolicy == options.PreferencePolicyIgnore
}

func schedulerOptions(ctx context.Context) []corescheduling.Options {
	settings := options.FromContext(ctx)
	chosen := []corescheduling.Options{
		corescheduling.DisableReservedCapacityFallback,
		corescheduling.NumConcurrentReconciles(int(math.Ceil(float64(settings.CPURequests) / 1000))),
		corescheduling.MinValuesPolicy(settings.MinValuesPolicy),
	}
	if IgnoresPreferences(ctx) {
		chosen = append(chosen, corescheduling.IgnorePreferences)
	}
	return chosen
}

// RequirementsOf is what core's scheduler requires for a pod. Core has already removed the preferences that it could not meet.
func RequirementsOf(ctx context.Context, pod *corev1.Pod) scheduling.Requirements {
	if IgnoresPreferences(ctx) {
		return scheduling.NewStrictPodRequirements(pod)
	}
	return scheduling.NewPodRequirements(pod)
}

// Annotate copies the map, which all the NodeClaims of a NodePool share.
func Annotate(claim *corescheduling.NodeClaim, key, value string) {
	claim.Annotations = labels.Merge(claim.Annotations, labels.Set{key: value})
}

// PodsOf returns the pods that are planned for new nodes.
func PodsOf(claims []*corescheduling.NodeClaim) []*corev1.Pod {
	return lo.FlatMap(claims, func(claim *corescheduling.NodeClaim, _ int) []*corev1.Pod { return claim.Pods })
}

// PodsOn returns the pods that are planned for existing nodes.
func PodsOn(nodes []*corescheduling.ExistingNode) []*corev1.Pod {
	return lo.FlatMap(nodes, func(node *corescheduling.ExistingNode, _ int) []*corev1.Pod { return node.Pods })
}

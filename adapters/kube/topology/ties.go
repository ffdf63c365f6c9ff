package topology

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// Tie is pods that need the same node.
type Tie []*corev1.Pod

// ByVolume returns a tie for each ReadWriteOnce volume that several of the pods use. Neither core nor kube-scheduler knows of those.
func ByVolume(ctx context.Context, reader client.Reader, pods []*corev1.Pod) (ties []Tie, _ error) {
	users := map[client.ObjectKey]Tie{}
	for _, pod := range pods {
		for _, key := range lo.Uniq(podspec.VolumeClaimsOf(pod)) {
			users[key] = append(users[key], pod)
		}
	}
	for key, tie := range users {
		if len(tie) == 1 {
			continue
		}
		volumeClaim := &corev1.PersistentVolumeClaim{}
		if err := reader.Get(ctx, key, volumeClaim, client.UnsafeDisableDeepCopy); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading PersistentVolumeClaim %s: %w", key, err)
		}
		if slices.Equal(volumeClaim.Spec.AccessModes, []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}) {
			ties = append(ties, tie)
		}
	}
	return ties, nil
}

// Strength says which affinities tie pods.
type Strength int

// The strengths.
const (
	Required Strength = iota
	RequiredOrPreferred
)

// ByAffinity returns a tie for each selector of a pod affinity on one node. It has the pods with that term, and those that it selects.
func ByAffinity(pods []*corev1.Pod, strength Strength) []Tie {
	bySelector := map[string]Tie{}
	for _, pod := range pods {
		for _, term := range Attracting(pod) {
			if !term.IsPerNode() || !term.IsRequired && strength == Required {
				continue
			}
			tie, isKnown := bySelector[term.SelectorText()]
			if !isKnown {
				selector := term.Selector()
				tie = lo.Filter(pods, func(other *corev1.Pod, _ int) bool { return selector.Matches(labels.Set(other.Labels)) })
			}
			bySelector[term.SelectorText()] = append(tie, pod)
		}
	}
	return lo.MapToSlice(bySelector, func(_ string, tie Tie) Tie { return lo.Uniq(tie) })
}

// Partition divides the pods, in their order, so that each tie is within one part. A pod with no tie is a part of its own.
func Partition(pods []*corev1.Pod, ties []Tie) [][]*corev1.Pod {
	joined := map[*corev1.Pod]*corev1.Pod{}
	representative := func(pod *corev1.Pod) *corev1.Pod {
		for joined[pod] != nil {
			pod = joined[pod]
		}
		return pod
	}
	for _, tie := range ties {
		for _, pod := range tie {
			own := representative(pod)
			if first := representative(tie[0]); own != first {
				joined[own] = first
			}
		}
	}
	return lo.PartitionBy(pods, representative)
}

// NeedsItsReplicas reports whether the pod requires a node that has a pod with labels like its own.
func NeedsItsReplicas(pod *corev1.Pod) bool {
	return slices.ContainsFunc(Attracting(pod), func(t Term) bool {
		return t.IsPerNode() && t.IsRequired && t.Selector().Matches(labels.Set(pod.Labels))
	})
}

// MayGoFirst reports whether kube-scheduler can bind the pod to a node that has none of the pods of its tie.
func MayGoFirst(pod *corev1.Pod) bool {
	return NeedsItsReplicas(pod) || !follows(pod)
}

func follows(pod *corev1.Pod) bool {
	return slices.ContainsFunc(Attracting(pod), func(t Term) bool { return t.IsPerNode() && t.IsRequired })
}

// IsHeldByAffinity reports whether all its pods but one require the node of other pods.
func (t Tie) IsHeldByAffinity() bool { return lo.CountBy(t, follows) >= len(t)-1 }

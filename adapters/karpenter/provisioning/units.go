package provisioning

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/topology"
)

// unit is pods that must get the same node. Most are one pod.
type unit = []*corev1.Pod

// splitter divides the pods of one of core's NodeClaims into units.
//
// Without reservations, small nodes can cost more than core's: a pod takes the room of another, which then needs a new node.
// So pods that differ, and that no reservation can steer, stay together as core has planned them.
type splitter struct {
	demand

	client client.Reader
	// keepsUnpatchable is set if such pods differ. keepsOtherSchedulers is set if there is such a pod, and any two pods differ.
	keepsUnpatchable, keepsOtherSchedulers bool
}

func newSplitter(reader client.Reader, d demand, c constraints, pods []*corev1.Pod) splitter {
	return splitter{
		demand: d, client: reader,
		keepsUnpatchable:     c.differ(slices.DeleteFunc(slices.Clone(pods), d.isPatchable)),
		keepsOtherSchedulers: slices.ContainsFunc(pods, podspec.HasOtherScheduler) && c.differ(pods),
	}
}

func (s splitter) unitsOf(ctx context.Context, pods []*corev1.Pod) ([]unit, error) {
	ties, err := topology.ByVolume(ctx, s.client, pods)
	ties = append(ties, topology.ByAffinity(pods, topology.RequiredOrPreferred)...)
	// Each rank is apart, so that a bound can still leave out the lower ones.
	for _, ofRank := range lo.GroupBy(s.unsteered(pods), s.rankOf) {
		ties = append(ties, ofRank)
	}
	return topology.Partition(pods, ties), err
}

func (s splitter) unsteered(pods []*corev1.Pod) []*corev1.Pod {
	switch {
	case s.keepsOtherSchedulers && slices.ContainsFunc(pods, podspec.HasOtherScheduler):
		// Their node is not reserved at all.
		return pods
	case s.keepsUnpatchable:
		return slices.DeleteFunc(slices.Clone(pods), s.isPatchable)
	}
	return nil
}

package snapshot

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// volumeIndex answers questions about PersistentVolumes.
type volumeIndex struct {
	// byValue holds the first bound volume, by name, for each value that a node affinity asks for.
	byValue map[string]string
	// onNodeDisk and exclusive hold volume claims. A second pod could not use an exclusive one from another node.
	onNodeDisk, exclusive sets.Set[client.ObjectKey]
	// shared holds the exclusive ones that several running pods use.
	shared sets.Set[client.ObjectKey]
}

func indexVolumes(objects *Objects) volumeIndex {
	index := volumeIndex{byValue: map[string]string{}, onNodeDisk: sets.New[client.ObjectKey](), exclusive: sets.New[client.ObjectKey]()}
	for _, volume := range lo.ToSlicePtr(objects.Volumes.Items) {
		if !isBound(volume) {
			continue
		}
		// The keys are ignored, because each provisioner of local volumes names a node under a key of its own.
		for _, requirement := range requirementsOf(volume) {
			for _, value := range requirement.Values {
				index.byValue[value] = min(volume.Name, cmp.Or(index.byValue[value], volume.Name))
			}
		}
		if isPath(volume) {
			index.onNodeDisk.Insert(client.ObjectKey{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name})
		}
	}
	for _, claim := range lo.ToSlicePtr(objects.VolumeClaims.Items) {
		if modes := claim.Spec.AccessModes; !slices.Contains(modes, corev1.ReadWriteMany) && !slices.Contains(modes, corev1.ReadOnlyMany) {
			index.exclusive.Insert(client.ObjectKeyFromObject(claim))
		}
	}
	var used []client.ObjectKey
	for _, pod := range lo.ToSlicePtr(objects.Pods.Items) {
		if pod.Spec.NodeName != "" && !podutils.IsTerminal(pod) {
			used = append(used, lo.Uniq(podspec.VolumeClaimsOf(pod))...)
		}
	}
	index.shared = sets.New(lo.FindDuplicates(used)...).Intersection(index.exclusive)
	return index
}

func isBound(volume *corev1.PersistentVolume) bool {
	return volume.Spec.ClaimRef != nil && !slices.Contains([]corev1.PersistentVolumePhase{corev1.VolumeAvailable, corev1.VolumeReleased, corev1.VolumeFailed}, volume.Status.Phase)
}

func isPath(volume *corev1.PersistentVolume) bool {
	return volume.Spec.Local != nil || volume.Spec.HostPath != nil
}

func requirementsOf(volume *corev1.PersistentVolume) (all []corev1.NodeSelectorRequirement) {
	if affinity := volume.Spec.NodeAffinity; affinity != nil && affinity.Required != nil {
		for _, term := range affinity.Required.NodeSelectorTerms {
			all = slices.Concat(all, term.MatchExpressions, term.MatchFields)
		}
	}
	return slices.DeleteFunc(all, func(r corev1.NodeSelectorRequirement) bool { return r.Operator != corev1.NodeSelectorOpIn })
}

// OnlyNodeFor names the node that has the pod's local volume, or is "". Core's scheduler takes such a volume to fit on any node.
func OnlyNodeFor(ctx context.Context, reader client.Reader, pod *corev1.Pod) (string, error) {
	for _, key := range podspec.VolumeClaimsOf(pod) {
		var claim corev1.PersistentVolumeClaim
		var volume corev1.PersistentVolume
		err := reader.Get(ctx, key, &claim)
		if err == nil && claim.Spec.VolumeName != "" {
			err = reader.Get(ctx, client.ObjectKey{Name: claim.Spec.VolumeName}, &volume)
		}
		if client.IgnoreNotFound(err) != nil {
			return "", fmt.Errorf("reading the volume of claim %s: %w", key, err)
		}
		for _, requirement := range requirementsOf(&volume) {
			if isPath(&volume) && requirement.Key == corev1.LabelHostname {
				return strings.Join(requirement.Values, " or "), nil
			}
		}
	}
	return "", nil
}

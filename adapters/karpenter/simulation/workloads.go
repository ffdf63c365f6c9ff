package simulation

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
)

// workloads describes the pods that the removal of a node would evict.
type workloads struct {
	*preview

	replicas snapshot.Replicas
	pdbs     pdb.Limits
}

func newWorkloads(ctx context.Context, s *preview) (workloads, error) {
	replicas, replicasErr := snapshot.CountReplicas(ctx, s.store)
	pdbs, pdbsErr := pdb.NewLimits(ctx, s.store)
	return workloads{s, replicas, pdbs}, errors.Join(replicasErr, pdbsErr)
}

// on returns the workloads of one node, sorted by name.
func (w workloads) on(node string) []Workload {
	byName := map[string]Workload{}
	for _, pod := range w.store.podsByNode[node] {
		if !podutils.IsReschedulable(pod) {
			continue
		}
		described := w.replicas.Describe(pod)
		name := workloadName(pod)
		workload := byName[name]
		workload.Name = name
		workload.Pods++
		workload.HasVolume = workload.HasVolume || described.HasVolume
		workload.IsOnlyReplica = described.IsOnlyReplica
		workload.DoNotDisrupt = workload.DoNotDisrupt || !podutils.IsDisruptable(pod, w.clock, w.recorder)
		blocking, _ := w.pdbs.CanEvictPods([]*corev1.Pod{pod}, w.clock, w.recorder)
		for _, key := range blocking {
			workload.BlockingPDBs = sets.List(sets.New(workload.BlockingPDBs...).Insert(key.Name))
		}
		byName[name] = workload
	}
	sorted := []Workload{}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		sorted = append(sorted, byName[name])
	}
	return sorted
}

func workloadName(pod *corev1.Pod) string {
	name := pod.Name
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		name = strings.TrimSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	}
	return pod.Namespace + "/" + name
}

package simulation

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/pdb"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// report collects what happens to the nodes that ran at the start.
type report struct {
	recorder *blockRecorder
	// nodes is keyed by NodeClaim. A node has no reason while it stays.
	nodes map[string]*Node
	// lackingQuota is keyed by NodeClaim too.
	lackingQuota map[string]string
	// rounds is keyed by NodePool. A node that is one of several in a round counts as a part of one.
	rounds map[string]float64
}

func newReport(ctx context.Context, s *preview) (*report, error) {
	r := &report{recorder: s.recorder, nodes: map[string]*Node{}, lackingQuota: map[string]string{}, rounds: map[string]float64{}}
	workloads, err := newWorkloads(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, claim := range runningClaims(s.stack.Cluster) {
		node := &Node{
			Pool: claim.Labels[karpv1.NodePoolLabelKey], Name: cmp.Or(claim.Status.NodeName, claim.Name), Plan: claim.Labels[corev1.LabelInstanceTypeStable],
			PerHour: nodeclaim.Rate(claim).PerHour(), Workloads: workloads.on(claim.Status.NodeName),
		}
		r.nodes[claim.Name] = node
		resolved, err := s.instanceTypes.ForNodeClaim(ctx, claim)
		if err != nil {
			return nil, err
		}
		if drifted := nodeclaim.Condition(claim, karpv1.ConditionTypeDrifted); drifted.IsTrue() && resolved.Pool != nil {
			cause := cloudprovider.DriftCauseOf(resolved, claim, drifted.Reason)
			node.Reason = Drifted
			node.Fields = cause.Fields
			node.Cause = cause.Message
		}
	}
	return r, nil
}

func runningClaims(cluster *state.Cluster) (claims []*karpv1.NodeClaim) {
	for _, node := range cluster.DeepCopyNodes().Active() {
		if node.Managed() {
			claims = append(claims, node.NodeClaim)
		}
	}
	return claims
}

func (r *report) executed(method coredisruption.Method, command coredisruption.Command, allowed map[string]int) {
	reason, cause := reasonOf(method, command)
	pools := sets.New[string]()
	for _, c := range command.Candidates {
		if node := r.nodes[c.NodeClaim.Name]; node != nil && node.Reason == "" {
			node.Reason = reason
			node.Cause = cause
		}
		pools.Insert(c.NodePool.Name)
	}
	for pool := range pools {
		if reason == Drifted {
			// Core makes one command for each drifted node, and runs as many at once as the budget allows.
			r.rounds[pool] += 1 / float64(allowed[pool])
		} else {
			r.rounds[pool]++
		}
	}
}

func reasonOf(method coredisruption.Method, command coredisruption.Command) (_ Reason, cause string) {
	from, to := rebalancing.Describe(command)
	switch {
	case method.Reason() == karpv1.DisruptionReasonDrifted:
		return Drifted, ""
	case method.Reason() == karpv1.DisruptionReasonEmpty:
		return Empty, "it is empty"
	case method.ConsolidationType() == rebalancing.ConsolidationType:
		return Rebalanced, "rebalancing replaces " + from + " with " + to
	case to == "":
		return Consolidated, "its pods fit on other nodes"
	}
	return Consolidated, "consolidation replaces " + from + " with " + to
}

func (r *report) overQuota(command coredisruption.Command, why string) {
	for _, c := range command.Candidates {
		r.lackingQuota[c.NodeClaim.Name] = why
	}
}

func (r *report) isOverQuota(claim *karpv1.NodeClaim) bool { return r.lackingQuota[claim.Name] != "" }

func (r *report) result(cluster *state.Cluster) PreviewResult {
	result := PreviewResult{Nodes: []Node{}, NewNodes: []NewNodes{}, Pools: r.pools(cluster)}
	added := map[NewNodes]int{}
	overQuota := sets.New[string]()
	for _, claim := range runningClaims(cluster) {
		switch node := r.nodes[claim.Name]; {
		case node == nil:
			added[NewNodes{Pool: claim.Labels[karpv1.NodePoolLabelKey], Plan: claim.Labels[corev1.LabelInstanceTypeStable]}]++
		case node.Reason == Drifted && r.isOverQuota(claim):
			node.Blocked = "No replacement can be launched"
			overQuota.Insert(r.lackingQuota[claim.Name])
		case node.Reason == Drifted:
			node.Blocked = r.recorder.reasonFor(claim.Name)
		}
	}
	for _, node := range r.nodes {
		if node.Reason != "" {
			result.Nodes = append(result.Nodes, *node)
		}
	}
	for nodes, count := range added {
		nodes.Count = count
		result.NewNodes = append(result.NewNodes, nodes)
	}
	result.OverQuota = sets.List(overQuota)
	slices.SortFunc(result.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Name, b.Name)) })
	slices.SortFunc(result.NewNodes, func(a, b NewNodes) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Plan, b.Plan))
	})
	return result
}

func (r *report) pools(cluster *state.Cluster) []Pool {
	before := map[string][]pricing.Rate{}
	after := map[string][]pricing.Rate{}
	for _, node := range r.nodes {
		before[node.Pool] = append(before[node.Pool], pricing.FromPerHour(node.PerHour))
	}
	for _, claim := range runningClaims(cluster) {
		pool := claim.Labels[karpv1.NodePoolLabelKey]
		after[pool] = append(after[pool], nodeclaim.Rate(claim))
	}
	// tolerance keeps three thirds from counting as two rounds.
	const tolerance = 1e-9
	pools := []Pool{}
	for _, name := range sets.List(sets.KeySet(before).Union(sets.KeySet(after))) {
		pools = append(pools, Pool{
			Name: name, NodesBefore: len(before[name]), NodesAfter: len(after[name]),
			PerHourBefore: lo.Sum(before[name]).PerHour(), PerHourAfter: lo.Sum(after[name]).PerHour(),
			Rounds: int(math.Ceil(r.rounds[name] - tolerance)),
		})
	}
	return pools
}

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

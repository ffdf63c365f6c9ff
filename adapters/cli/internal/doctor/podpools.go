package doctor

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/findings"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/podfit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
)

// stage is how far a pod gets in a NodePool. The cause at the latest stage is the one to remove.
type stage int

const (
	unusable stage = iota
	mismatched
	tooSmall
	blocked
	launchable
)

// verdict is what one NodePool would do for a pod.
type verdict struct {
	advice.Problem

	pool  string
	stage stage
}

func (e *checker) verdicts(ctx context.Context, pod *corev1.Pod, in *objects) (verdicts []verdict) {
	// The findings of the general checks are used as causes, and not shown themselves.
	general := &checker{Config: e.Config}
	general.checkClasses(ctx, in)
	for i := range in.pools {
		pool := &in.pools[i]
		v := general.verdictOf(ctx, pod, in, pool)
		v.pool = pool.Name
		verdicts = append(verdicts, v)
	}
	slices.SortStableFunc(verdicts, func(a, b verdict) int { return cmp.Compare(b.stage, a.stage) })
	return verdicts
}

func (e *checker) verdictOf(ctx context.Context, pod *corev1.Pod, in *objects, pool *karpv1.NodePool) verdict {
	if pool.Spec.Replicas != nil {
		return verdict{stage: unusable, Problem: advice.Problem{Cause: "it is static, and launches no node for a pod", Fix: "raise its replicas, or use another NodePool"}}
	}
	listings := e.checkPool(ctx, in, e.simulator(in), pool)
	if mismatch, found := podfit.Mismatch(pod, pool, listings); found {
		return verdict{stage: mismatched, Problem: mismatch}
	}
	if len(listings) == 0 {
		return verdict{stage: blocked, Problem: e.firstFailure("class "+pool.Spec.Template.Spec.NodeClassRef.Name, "pool "+pool.Name)}
	}
	return e.simulate(ctx, pod, in, pool)
}

func (e *checker) firstFailure(checks ...string) advice.Problem {
	for _, f := range e.List {
		if f.Status == findings.Failed && slices.Contains(checks, f.Check) {
			return advice.Problem{Cause: f.Check + ": " + f.Detail, Fix: f.Fix}
		}
	}
	return advice.Problem{}
}

// simulate schedules the pod twice: without the NodePool's limits, and within what is left of them.
func (e *checker) simulate(ctx context.Context, pod *corev1.Pod, in *objects, pool *karpv1.NodePool) verdict {
	unlimited := e.simulator(in, withLimits(pool, nil))
	if obstacle, _ := unlimited.Obstacle(ctx, pod); obstacle.Reason != "" {
		cause, fix, _ := strings.Cut(obstacle.Message, "; ")
		if general := fixFor(obstacle.Reason); general != "" {
			return verdict{stage: blocked, Problem: advice.Problem{Cause: obstacle.Message, Fix: general}}
		}
		return verdict{stage: blocked, Problem: advice.Problem{Cause: cause, Fix: cmp.Or(fix, "wait, or allow other plans")}}
	}
	ideal, err := unlimited.Simulate(ctx, []*corev1.Pod{pod})
	if err := cmp.Or(err, ideal.Unplaced[pod]); err != nil {
		return verdict{stage: tooSmall, Problem: advice.Problem{Cause: karpenter.Brief(err), Fix: "change the pod's requests or affinity, or allow more plans in the NodePool"}}
	}
	limited, _ := e.simulator(in, withLimits(pool, remainingLimits(pool))).Simulate(ctx, []*corev1.Pod{pod})
	if len(limited.Nodes) == 0 {
		return verdict{stage: blocked, Problem: advice.Problem{
			Cause: fmt.Sprintf("it needs a %s, and the NodePool is at its limits (%s)", ideal.Nodes[0].Plan.Name, limitsInUse(pool)),
			Fix:   "raise spec.limits of NodePool " + pool.Name,
		}}
	}
	return verdict{stage: launchable, Problem: advice.Problem{
		Cause: "no blocker found; it would get a " + limited.Nodes[0].Plan.Name, Fix: "if no node is launched, read the pod's events for its affinity to other pods",
	}}
}

// addVerdicts takes them with the latest stage first.
func (e *checker) addVerdicts(verdicts []verdict) {
	for _, v := range verdicts {
		status := findings.Failed
		switch {
		case v.stage == launchable:
			status = findings.Warning
		case verdicts[0].stage == launchable:
			status = findings.Skipped
		}
		e.Add(status, podCheck, advice.Problem{Field: "NodePool " + v.pool, Cause: v.Cause, Fix: v.Fix})
	}
}

func withLimits(pool *karpv1.NodePool, limits karpv1.Limits) *karpv1.NodePool {
	pool = pool.DeepCopy()
	pool.Spec.Limits = limits
	return pool
}

func remainingLimits(pool *karpv1.NodePool) karpv1.Limits {
	return karpv1.Limits(resources.Subtract(corev1.ResourceList(pool.Spec.Limits), pool.Status.Resources))
}

// limitsInUse reads "limits.cpu: 32 of 32 in use".
func limitsInUse(pool *karpv1.NodePool) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		parts = append(parts, fmt.Sprintf("limits.%s: %s of %s in use", name, new(pool.Status.Resources[name]), new(pool.Spec.Limits[name])))
	}
	return strings.Join(parts, ", ")
}

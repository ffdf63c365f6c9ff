package replay

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

// step is one write to the cluster.
type step struct {
	at time.Duration
	// name is the workload's name in the cluster. The trace's own names need not be valid there.
	name            string
	row             trace.Row
	replicas        int
	isFirst, isLast bool
}

// stepsOf returns the steps in the order of time.
func stepsOf(load trace.Trace) (steps []step) {
	replicas := lo.Filter(load, func(row trace.Row, _ int) bool { return row.Kind == trace.Replica })
	for i, rows := range lo.PartitionBy(replicas, func(row trace.Row) string { return row.Name }) {
		steps = append(steps, deploymentSteps(fmt.Sprint("deployment-", i), rows)...)
	}
	for i, row := range load {
		if row.Kind == trace.Job {
			steps = append(steps, step{at: row.Start, name: fmt.Sprint("job-", i), row: row, replicas: 1, isFirst: true})
		}
	}
	slices.SortStableFunc(steps, func(a, b step) int { return cmp.Compare(a.at, b.at) })
	return steps
}

func deploymentSteps(name string, rows []trace.Row) (steps []step) {
	changes := map[time.Duration]int{}
	for _, row := range rows {
		changes[row.Start]++
		changes[row.End]--
	}
	maps.DeleteFunc(changes, func(_ time.Duration, change int) bool { return change == 0 })
	replicas := 0
	for i, at := range slices.Sorted(maps.Keys(changes)) {
		replicas += changes[at]
		steps = append(steps, step{at: at, name: name, row: rows[0], replicas: replicas, isFirst: i == 0, isLast: i == len(changes)-1})
	}
	return steps
}

func (s step) requests() []string {
	return []string{fmt.Sprintf("cpu=%dm", s.row.MilliCPU), fmt.Sprintf("memory=%dMi", s.row.MemoryMiB)}
}

func (r Request) deployment(s step) *appsv1.Deployment {
	deployment := testbed.Deployment(s.name, int32(s.replicas), s.requests()...) //nolint:gosec // A trace has few rows.
	deployment.Spec.Template.Spec.Tolerations = r.Manifests.tolerations()
	return deployment
}

func (r Request) job(s step) *batchv1.Job {
	job := testbed.Job(s.name, s.row.End-s.row.Start, s.requests()...)
	job.Spec.BackoffLimit = new(int32(math.MaxInt32))
	job.Spec.Template.Spec.Tolerations = r.Manifests.tolerations()
	if r.Policy != Default {
		metav1.SetMetaDataAnnotation(&job.Spec.Template.ObjectMeta, karpv1.DoNotDisruptAnnotationKey, "true")
	}
	return job
}

func (r Request) take(ctx context.Context, bed *testbed.Testbed, s step) error {
	switch {
	case s.row.Kind == trace.Job:
		return bed.Client.Create(ctx, r.job(s))
	case s.isFirst:
		return bed.Client.Create(ctx, r.deployment(s))
	case s.isLast:
		return bed.Client.Delete(ctx, r.deployment(s), client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	return bed.Scale(ctx, s.name, s.replicas)
}

// Play creates, scales and deletes the trace's workloads at their times, the first of them at once. It returns after the last step.
func (r Request) Play(ctx context.Context, bed *testbed.Testbed) error {
	return r.play(ctx, bed, func(step) {})
}

func (r Request) play(ctx context.Context, bed *testbed.Testbed, before func(step)) error {
	began := time.Now().Add(-r.Trace.Start())
	for _, s := range stepsOf(r.Trace) {
		time.Sleep(time.Until(began.Add(s.at)))
		before(s)
		if err := r.take(ctx, bed, s); err != nil {
			return fmt.Errorf("changing the workload %q: %w", s.row.Name, err)
		}
	}
	return nil
}

// Package preview runs the controller's drift and disruption code on a copy of a cluster, until nothing more changes.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	claimdisruption "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/disruption"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/forecast"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/daemonsets"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/movingpods"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// Config is what a preview needs. CloudProvider and InstanceTypes must read from Store.
type Config struct {
	forecast.Input

	Store         *Store
	CloudProvider cloudprovider.CloudProvider
	InstanceTypes *instancetype.Provider
}

type simulation struct {
	Config

	// podClient shows pods as they would be created again.
	podClient client.Client
	clock     instantClock
	recorder  *blockRecorder
	cluster   *state.Cluster
	queue     *coredisruption.Queue
	methods   []coredisruption.Method

	// freed is the quota of the removed nodes, less that of the launched ones.
	freed    quota.Amounts
	launches int
	report   *report
}

// instantClock skips the wait before core validates a command.
type instantClock struct{ clock.RealClock }

func (instantClock) After(time.Duration) <-chan time.Time { return time.After(0) }

// Run returns an incomplete result if ctx reaches its deadline.
func Run(ctx context.Context, config Config) (forecast.Result, error) {
	s := &simulation{Config: config, recorder: &blockRecorder{}}
	s.podClient = movingpods.Client{Client: daemonsets.WithLimitRanges(s.Store, s.Store, s.clock), Clock: s.clock, MayReadWorkloads: true}
	if err := s.applyEdits(ctx); err != nil {
		return forecast.Result{}, fmt.Errorf("applying the edits: %w", err)
	}
	if err := s.load(ctx); err != nil {
		return forecast.Result{}, fmt.Errorf("loading the cluster: %w", err)
	}
	err := s.disruptUntilStable(ctx)
	if err == nil {
		err = s.explainBlocked(ctx)
	}
	result := s.report.result(s.cluster)
	if errors.Is(cmp.Or(ctx.Err(), err), context.DeadlineExceeded) {
		result.Incomplete = true
		return result, nil
	}
	return result, err
}

// load fills core's state, and builds the disruption methods over it.
func (s *simulation) load(ctx context.Context) error {
	kubeClient := provisioning.SchedulerClient(s.podClient)
	// Core builds its repair method too, which panics without this.
	matcher, err := health.NewRepairPolicyMatcher(ctx, s.CloudProvider)
	if err != nil {
		return err
	}
	s.cluster = state.NewCluster(s.clock, s.Store, s.CloudProvider, state.WithRepairPolicyMatcher(matcher))
	provisioner := coreprovisioning.NewProvisioner(kubeClient, s.recorder, s.CloudProvider, s.cluster, s.clock, nil, nil)
	s.queue = coredisruption.NewQueue(s.Store, s.recorder, s.cluster, s.clock, provisioner)
	snapshots, err := s.snapshots(ctx)
	if err != nil {
		return err
	}
	s.methods = disruption.PreviewMethods(
		coredisruption.NewMethods(ctx, s.clock, s.cluster, s.podClient, provisioner, s.CloudProvider, s.recorder, s.queue),
		rebalancing.Finder{Clock: s.clock, Recorder: s.recorder, Snapshots: snapshots, Planner: provisioning.Planner{
			Client: kubeClient, Cluster: s.cluster, Provisioner: provisioner, CloudProvider: s.CloudProvider, InstanceTypes: s.InstanceTypes, Patcher: provisioning.AnyPatch{},
		}},
		s.Store, s.HoldsNodes,
	)
	if s.KeepsEmptyNodes {
		s.methods = slices.DeleteFunc(s.methods, func(m coredisruption.Method) bool { return m.Reason() == karpv1.DisruptionReasonEmpty })
	}
	for _, object := range s.Objects {
		if err := s.inform(ctx, object); err != nil {
			return err
		}
	}
	for _, pods := range s.Store.podsByNode {
		for _, pod := range pods {
			_ = s.cluster.UpdatePod(ctx, pod) // It fails only for a pod whose Node is gone.
		}
	}
	s.report, err = newReport(ctx, s)
	return err
}

func (s *simulation) inform(ctx context.Context, object client.Object) error {
	switch object := object.(type) {
	case *karpv1.NodeClaim:
		return s.checkDrift(ctx, object.Name)
	case *corev1.Node:
		node := object.DeepCopy()
		kube.SetTaint(node, kube.LeavingTaint, false)
		return s.cluster.UpdateNode(ctx, node)
	case *appsv1.DaemonSet:
		return s.cluster.UpdateDaemonSet(ctx, object)
	}
	return nil
}

// checkDrift has core set the NodeClaim's conditions Drifted and Consolidatable.
func (s *simulation) checkDrift(ctx context.Context, name string) error {
	claim := &karpv1.NodeClaim{}
	if err := s.Store.Get(ctx, client.ObjectKey{Name: name}, claim); err != nil {
		return err
	}
	if _, err := claimdisruption.NewController(s.clock, s.Store, s.CloudProvider).Reconcile(ctx, claim); err != nil {
		return err
	}
	s.cluster.UpdateNodeClaim(claim)
	return nil
}

// disruptUntilStable begins again with the first method after each change, as core does.
func (s *simulation) disruptUntilStable(ctx context.Context) error {
	for next := 0; next < len(s.methods) && ctx.Err() == nil; {
		method := s.methods[next]
		commands, allowed, err := s.commands(instancetype.WithFreedQuota(ctx, s.freed), method)
		if err != nil {
			return err
		}
		next++
		for _, command := range commands {
			if err := s.execute(ctx, method, command, allowed); err != nil {
				return err
			}
			next = 0
		}
	}
	return ctx.Err()
}

// commands also returns the budget of each NodePool.
func (s *simulation) commands(ctx context.Context, method coredisruption.Method) (_ []coredisruption.Command, allowed map[string]int, _ error) {
	shouldDisrupt := func(ctx context.Context, c *coredisruption.Candidate) bool {
		return !s.report.isOverQuota(c.NodeClaim) && method.ShouldDisrupt(ctx, c)
	}
	candidates, totals, err := coredisruption.GetCandidatesWithTotals(ctx, s.cluster, s.podClient, s.recorder, s.clock, s.CloudProvider, shouldDisrupt, method.Class(), s.queue, nil)
	if err != nil || len(candidates) == 0 {
		return nil, nil, err
	}
	if setter, ok := method.(coredisruption.NodePoolTotalsSetter); ok {
		setter.SetNodePoolTotals(totals)
	}
	allowed, err = coredisruption.BuildDisruptionBudgetMapping(ctx, s.cluster, s.clock, s.Store, s.CloudProvider, s.recorder, method.Reason())
	if err != nil {
		return nil, nil, err
	}
	for _, c := range candidates {
		if allowed[c.NodePool.Name] == 0 && method.Reason() == karpv1.DisruptionReasonDrifted {
			s.recorder.block(c.NodeClaim, "Its NodePool's disruption budgets allow no replacement")
		}
	}
	commands, err := method.ComputeCommands(ctx, maps.Clone(allowed), candidates...)
	return slices.DeleteFunc(commands, func(c coredisruption.Command) bool { return len(c.Candidates) == 0 }), allowed, err
}

// explainBlocked finds the drifted nodes that only quota keeps.
func (s *simulation) explainBlocked(ctx context.Context) error {
	ctx = instancetype.WithFreedQuota(ctx, unlimited(s.InstanceTypes.Availability(ctx).Quota))
	for next := 0; next < len(s.methods); {
		method := s.methods[next]
		next++
		if method.Reason() != karpv1.DisruptionReasonDrifted {
			continue
		}
		commands, _, err := s.commands(ctx, method)
		if err != nil {
			return err
		}
		for _, command := range commands {
			s.report.overQuota(command, s.lackingQuota(ctx, command))
			next = 0
		}
	}
	return nil
}

// blockRecorder keeps the last reason that core gave for not disrupting each NodeClaim.
type blockRecorder struct{ reasons sync.Map }

func (r *blockRecorder) Publish(published ...events.Event) {
	for _, event := range published {
		if claim, ok := event.InvolvedObject.(*karpv1.NodeClaim); ok && event.Reason == events.DisruptionBlocked {
			r.block(claim, event.Message)
		}
	}
}

func (r *blockRecorder) block(claim *karpv1.NodeClaim, reason string) {
	r.reasons.Store(claim.Name, reason)
}

func (r *blockRecorder) reasonFor(claimName string) string {
	value, _ := r.reasons.Load(claimName)
	reason, _ := value.(string)
	return reason
}

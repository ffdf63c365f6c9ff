package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
)

// preview is one call to Preview.
type preview struct {
	*Cluster
	PreviewInput
	methods core.Methods
	report  *report
}

// Preview runs drift and disruption until nothing more changes. It returns an incomplete result if ctx reaches its deadline.
func (c *Cluster) Preview(ctx context.Context, input PreviewInput) (PreviewResult, error) {
	c.setLoads(input.Loads, input.Hold)
	s := &preview{Cluster: c, PreviewInput: input}
	if err := s.applyEdits(ctx); err != nil {
		return PreviewResult{}, fmt.Errorf("applying the edits: %w", err)
	}
	if err := s.load(ctx); err != nil {
		return PreviewResult{}, fmt.Errorf("loading the cluster: %w", err)
	}
	err := s.disruptUntilStable(ctx)
	if err == nil {
		err = s.explainBlocked(ctx)
	}
	result := s.report.result(s.stack.Cluster)
	if errors.Is(cmp.Or(ctx.Err(), err), context.DeadlineExceeded) {
		result.Incomplete = true
		return result, nil
	}
	return result, err
}

// load checks each NodeClaim for drift, and builds the disruption methods.
func (s *preview) load(ctx context.Context) error {
	claims, claimsErr := kube.ListNodeClaims(ctx, s.store)
	snapshots, err := s.snapshots(ctx)
	if err := cmp.Or(err, claimsErr); err != nil {
		return err
	}
	for _, claim := range claims {
		if err := s.stack.UpdateConditions(ctx, claim); err != nil {
			return err
		}
	}
	rules := disruption.NewRules(s.clock, s.store, s.recorder, s.stack, s.planner, s.instanceTypes, snapshots)
	check := rebalancing.NewPreviewMoveCheck(s.clock, s.stack, s.loads)
	rebalance := rebalancing.NewPreviewMethod(rebalancing.NewFinder(s.stack, s.planner, snapshots, check), s.Hold)
	s.methods = rules.PreviewMethods(s.stack.Methods(ctx), rebalance, check)
	if s.KeepsEmptyNodes {
		s.methods = slices.DeleteFunc(s.methods, func(m coredisruption.Method) bool { return m.Reason() == karpv1.DisruptionReasonEmpty })
	}
	s.report, err = newReport(ctx, s)
	return err
}

// disruptUntilStable begins again with the first method after each change, as core does.
func (s *preview) disruptUntilStable(ctx context.Context) error {
	for next := 0; next < len(s.methods) && ctx.Err() == nil; {
		method := s.methods[next]
		passedOver := disruption.PassedOver(method)
		commands, allowed, err := s.commands(s.within(ctx, core.AllBounds), method)
		if err != nil {
			return err
		}
		if disruption.PassedOver(method) <= passedOver {
			next++
		}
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
func (s *preview) commands(ctx context.Context, method coredisruption.Method) (_ []coredisruption.Command, allowed map[string]int, _ error) {
	candidates, allowed, err := s.stack.Candidates(ctx, method)
	candidates = slices.DeleteFunc(candidates, func(c *coredisruption.Candidate) bool { return s.report.isOverQuota(c.NodeClaim) })
	if err != nil || len(candidates) == 0 {
		return nil, nil, err
	}
	for _, c := range candidates {
		if allowed[c.NodePool.Name] == 0 && method.Reason() == karpv1.DisruptionReasonDrifted {
			s.recorder.block(c.NodeClaim, "Its NodePool's disruption budgets allow no replacement")
		}
	}
	commands, err := core.ComputeCommands(ctx, method, allowed, candidates)
	return commands, allowed, err
}

// explainBlocked finds the drifted nodes that only quota keeps.
func (s *preview) explainBlocked(ctx context.Context) error {
	ctx = s.within(ctx, core.NoBounds)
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

// snapshots reads once what a preview never changes, because the fake client encodes every object of each list.
func (s *preview) snapshots(ctx context.Context) (snapshot.Source, error) {
	objects, err := snapshot.List(ctx, s.store)
	if err := errors.Join(err, objects.ListVolumes(ctx, s.store), objects.ListWorkloads(ctx, s.store)); err != nil {
		return nil, err
	}
	return func(context.Context) (*snapshot.Snapshot, error) {
		objects.Pods.Items = nil
		objects.Nodes.Items = nil
		objects.NodeClaims.Items = nil
		for node := range s.stack.Cluster.Nodes() {
			if node.Node == nil {
				continue
			}
			objects.Nodes.Items = append(objects.Nodes.Items, *node.Node)
			if node.Managed() {
				objects.NodeClaims.Items = append(objects.NodeClaims.Items, *node.NodeClaim)
			}
			for _, pod := range s.store.podsByNode[node.Node.Name] {
				objects.Pods.Items = append(objects.Pods.Items, *pod)
			}
		}
		return snapshot.NewSnapshot(objects, nil, s.clock.Now()), nil
	}, nil
}

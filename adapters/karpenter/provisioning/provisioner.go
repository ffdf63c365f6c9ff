package provisioning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
)

// Provisioner launches nodes for pending pods.
type Provisioner struct {
	clock     clock.PassiveClock
	client    client.Reader
	recorder  events.Recorder
	stack     *core.Stack
	planner   Planner
	patcher   *reservation.Patcher
	purchases *purchase.Tracker
}

func NewProvisioner(
	clk clock.PassiveClock, kubeClient client.Reader, recorder events.Recorder, stack *core.Stack, planner Planner,
	patcher *reservation.Patcher, purchases *purchase.Tracker,
) *Provisioner {
	return &Provisioner{clk, kubeClient, recorder, stack, planner, patcher, purchases}
}

// Provision runs one round.
func (p *Provisioner) Provision(ctx context.Context) error {
	batch, err := p.stack.ReadBatch(ctx)
	if err != nil {
		return fmt.Errorf("reading the pods that need a node: %w", err)
	}

	// A wasted server is counted before its pods get the next one.
	if err := p.purchases.ReviewRemovals(ctx, batch.Deleting); err != nil {
		return err
	}
	allowed := batch
	var refused map[*corev1.Pod]error
	allowed.Pods, refused, err = p.splitRefused(ctx, batch.Pods)
	if err != nil {
		return err
	}

	results, err := p.planner.Plan(core.WithView(ctx, core.View{SpendLimits: true}), allowed)
	if errors.Is(err, core.ErrNoNodePools) {
		p.stack.RejectAll(ctx, batch)
		return nil
	} else if err != nil {
		return fmt.Errorf("scheduling pods: %w", err)
	}
	maps.Copy(results.PodErrors, refused)

	// The plan may show an earlier purchase to be wasted. Launches may then be paused, so the next round plans again.
	if isWasted, err := p.purchases.ReviewRound(ctx, results); err != nil || isWasted {
		p.stack.TriggerReconcile()
		return err
	}
	if err := p.purchases.Record(ctx, results.NewNodeClaims); err != nil {
		return err
	}

	p.reportSlowLaunches(results)
	names, createErr := p.stack.CreateNodeClaims(ctx, batch, results)
	// An error here must not slow provisioning down. The reservation ends by its deadline if the patch keeps failing.
	if err := p.patcher.AddTolerations(ctx, assignments(results, names)); err != nil {
		log.FromContext(ctx).Error(err, "failed giving pods the tolerations of their nodes, will retry")
	}
	return createErr
}

// splitRefused sets apart the pods whose launches are paused, and those that no new node could run.
func (p *Provisioner) splitRefused(ctx context.Context, pods []*corev1.Pod) (allowed []*corev1.Pod, refused map[*corev1.Pod]error, _ error) {
	refused = map[*corev1.Pod]error{}
	for _, pod := range pods {
		node, err := snapshot.OnlyNodeFor(ctx, p.client, pod)
		switch pause := p.purchases.PauseOf(pod); {
		case err != nil:
			return nil, nil, err
		case node != "":
			refused[pod] = fmt.Errorf("its local volume is on node %s, so no other node can run it", node)
		case pause.Reason != "":
			refused[pod] = errors.New(pause.Message)
		default:
			allowed = append(allowed, pod)
		}
	}
	return allowed, refused, nil
}

// reportSlowLaunches tells each pod that waits for a NodeClaim with no server why it does.
func (p *Provisioner) reportSlowLaunches(results corescheduling.Results) {
	for _, node := range results.ExistingNodes {
		if !cloudprovider.IsPlaceholder(node.ProviderID()) {
			continue
		}
		waits := fmt.Sprintf("The pod waits for NodeClaim %s, which has no server yet: ", node.NodeClaim.Name)
		failure := cloudprovider.LastFailure(node.NodeClaim)
		attempt, _ := nodeclaim.Attempt(node.NodeClaim)
		for _, pod := range slices.DeleteFunc(slices.Clone(node.Pods), core.IsVirtualPod) {
			if failure != "" || launchpolicy.IsUnanswered(attempt, p.clock.Now()) {
				p.recorder.Publish(kube.Warning(pod, "LaunchStalled", waits+cmp.Or(failure, "UpCloud has not answered the create request yet")))
			} else {
				p.recorder.Publish(kube.Normal(pod, "LaunchQueued", waits+"other launches were ahead of it"))
			}
		}
	}
}

package provisioning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	corestate "sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/displacement"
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
	losses    *state.Losses
}

func NewProvisioner(
	clk clock.PassiveClock, kubeClient client.Reader, recorder events.Recorder, stack *core.Stack, planner Planner,
	patcher *reservation.Patcher, purchases *purchase.Tracker, losses *state.Losses,
) *Provisioner {
	return &Provisioner{clk, kubeClient, recorder, stack, planner, patcher, purchases, losses}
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
	allowed := p.withDisplaced(batch)
	var refused map[*corev1.Pod]error
	allowed.Pods, refused, err = p.splitRefused(ctx, batch.Pods)
	if err != nil {
		return err
	}

	// Planning removes the taints from its copies of the nodes.
	restricted := restrictionsOf(batch.Nodes)
	results, err := p.planner.Plan(core.WithView(ctx, core.View{SpendLimits: true}), allowed)
	if errors.Is(err, core.ErrNoNodePools) {
		p.stack.RejectAll(ctx, batch)
		return nil
	} else if err != nil {
		return fmt.Errorf("scheduling pods: %w", err)
	}

	// The plan may show an earlier purchase to be wasted. Launches may then be paused, so the next round plans again.
	if isWasted, err := p.purchases.ReviewRound(ctx, results); err != nil || isWasted {
		p.stack.TriggerReconcile()
		return err
	}
	maps.Copy(results.PodErrors, refused)
	if err := p.purchases.Record(ctx, results.NewNodeClaims); err != nil {
		return err
	}

	p.reportSlowLaunches(results)
	names, createErr := p.stack.CreateNodeClaims(ctx, batch, results)
	p.renewOutrankedReservations(ctx, results)
	p.patcher.AddTolerations(ctx, append(assignments(results, names), restricted.assignments(results)...))
	return createErr
}

// withDisplaced adds which pending pods have lost their node, and which deleting nodes keep their share of the limits for such pods.
func (p *Provisioner) withDisplaced(batch core.Batch) core.Batch {
	losses := p.losses.Get()
	moving, pending := lo.FilterReject(batch.Pods, func(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName != "" })
	vacated := sets.New[string]()
	for _, loss := range losses.Recent(p.clock.Now()) {
		vacated.Insert(loss.Node)
	}
	for _, pod := range moving {
		vacated.Insert(pod.Spec.NodeName)
	}
	batch.Vacated = lo.Filter(batch.Deleting, func(node *corestate.StateNode, _ int) bool { return vacated.Has(node.Name()) })
	if len(losses) == 0 {
		return batch
	}
	described := lo.Map(pending, func(pod *corev1.Pod, _ int) displacement.Pod {
		return displacement.Pod{Workload: purchase.WorkloadOf(pod), Created: pod.CreationTimestamp.Time}
	})
	batch.Displaced = sets.New[types.UID]()
	for _, i := range losses.Displaced(described, p.clock.Now()) {
		batch.Displaced.Insert(pending[i].UID)
	}
	return batch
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

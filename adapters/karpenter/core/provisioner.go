package core

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/pretty"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
)

// provisionerName is core's, and a label of its metrics.
const provisionerName = "provisioner"

// Provision runs one round of provisioning.
type Provision func(context.Context) error

// provisionerController takes the place of core's, which has no hook between scheduling and creating NodeClaims.
// It has the same name, batching, metrics and events.
type provisionerController struct {
	stack     *Stack
	provision Provision
}

func (c provisionerController) Register(_ context.Context, m manager.Manager) error {
	return kube.RegisterSingleton(m, provisionerName, c)
}

func (c provisionerController) Reconcile(ctx context.Context) (reconciler.Result, error) {
	ctx = injection.WithControllerName(ctx, provisionerName)
	// The state is synced once each NodeClaim has a server or a placeholder. Quota and spend then count the earlier rounds,
	// except for launches that are still queued. Each launch checks both again.
	if c.stack.batcher.Wait(ctx) && c.stack.Cluster.Synced(ctx) && !c.stack.IsResuming() {
		if err := c.provision(ctx); err != nil {
			return reconciler.Result{}, err
		}
	}
	return reconciler.Result{RequeueAfter: singleton.RequeueImmediately}, nil
}

// Trigger starts a batch, or extends the current one if the object is new to it.
func (s *Stack) Trigger(uid types.UID) { s.batcher.Trigger(uid) }

// TriggerReconcile starts a batch.
func (s *Stack) TriggerReconcile() { s.batcher.TriggerNow() }

// Batch is the pods that need a node, and the nodes that may take them. Scheduling changes both, so they are copies.
type Batch struct {
	Pods []*corev1.Pod
	// Moving holds those of the pods that are still on a node.
	Moving sets.Set[types.UID]
	// Displaced holds the pending pods that take the place of pods that have lost their node.
	Displaced       sets.Set[types.UID]
	Nodes, Deleting state.StateNodes
	// Vacated holds the deleting nodes whose pods may still need another.
	Vacated state.StateNodes
	began   time.Time
}

// ReadBatch returns the pending pods, and those of the nodes that are being deleted.
func (s *Stack) ReadBatch(ctx context.Context) (Batch, error) {
	// Nodes are read before pods. A pod that binds in between is then missed, and not counted twice.
	nodes := s.Cluster.DeepCopyNodes()
	batch := Batch{Moving: sets.New[types.UID](), Nodes: nodes.Active(), Deleting: nodes.Deleting(), began: s.clock.Now()}
	pending, err := s.provisioner.GetPendingPods(ctx)
	if err != nil {
		return Batch{}, err
	}
	moving, err := batch.Deleting.CurrentlyReschedulablePods(ctx, s.Client, s.clock, s.recorder)
	for _, pod := range moving {
		batch.Moving.Insert(pod.UID)
	}
	batch.Pods = slices.Concat(pending, moving)
	return batch, err
}

// RejectAll records that no pod of the batch can be scheduled, because there is no dynamic NodePool.
func (s *Stack) RejectAll(ctx context.Context, batch Batch) {
	log.FromContext(ctx).Info("no dynamic nodepools found")
	results := corescheduling.Results{PodErrors: map[*corev1.Pod]error{}}
	for _, pod := range batch.Pods {
		results.PodErrors[pod] = ErrNoNodePools
	}
	s.markDecisions(ctx, results)
	s.updateBuffers(ctx, corescheduling.Results{})
}

// CreateNodeClaims publishes the decisions on a batch, and creates its NodeClaims. A name is "" if that one was not created.
func (s *Stack) CreateNodeClaims(ctx context.Context, batch Batch, results corescheduling.Results) (names []string, _ error) {
	took := s.clock.Since(batch.began)
	corescheduling.DurationSeconds.Observe(took.Seconds(), map[string]string{corescheduling.ControllerLabel: provisionerName})
	corescheduling.UnschedulablePodsCount.Set(float64(len(results.PodErrors)), nil)
	if len(results.NewNodeClaims) > 0 {
		log.FromContext(ctx).Info("found provisionable pod(s)", "Pods", pretty.Slice(namesOf(batch.Pods), 5), "duration", took)
	}
	s.markDecisions(ctx, results)
	results.Record(ctx, s.recorder, s.Cluster)
	s.updateBuffers(ctx, results)
	return s.provisioner.CreateNodeClaims(
		ctx, results.NewNodeClaims, coreprovisioning.WithReason(metrics.ProvisionedReason), coreprovisioning.RecordPodNomination)
}

// markDecisions leaves out virtual pods. They are never deleted, so core's state would keep them for ever.
func (s *Stack) markDecisions(ctx context.Context, results corescheduling.Results) {
	podErrors := maps.Clone(results.PodErrors)
	maps.DeleteFunc(podErrors, func(pod *corev1.Pod, _ error) bool { return IsVirtualPod(pod) })
	s.Cluster.MarkPodSchedulingDecisions(ctx, podErrors, realPods(results.NodePoolToPodMapping()), realPods(results.ExistingNodeToPodMapping()))
}

func realPods(byName map[string][]*corev1.Pod) map[string][]*corev1.Pod {
	kept := map[string][]*corev1.Pod{}
	for name, pods := range byName {
		if pods := slices.DeleteFunc(slices.Clone(pods), IsVirtualPod); len(pods) > 0 {
			kept[name] = pods
		}
	}
	return kept
}

func namesOf(pods []*corev1.Pod) []string {
	return lo.Map(pods, func(pod *corev1.Pod, _ int) string { return client.ObjectKeyFromObject(pod).String() })
}

// isUnschedulable reports whether provisioning has tried to find a node for the pod, and has failed.
func (s *Stack) isUnschedulable(pod *corev1.Pod) bool {
	key := client.ObjectKeyFromObject(pod)
	return !s.Cluster.PodSchedulingDecisionTime(key).IsZero() && s.Cluster.PodSchedulingSuccessTime(key).IsZero()
}

// UnschedulablePods returns the pending pods for which that is true, in a stable order. It copies only those.
func (s *Stack) UnschedulablePods(ctx context.Context) (pods []*corev1.Pod, _ error) {
	unbound, err := kube.ListPods(ctx, s.plain, kube.OnNode(""))
	for _, pod := range unbound {
		if podutils.IsProvisionable(pod) && s.isUnschedulable(pod) {
			pods = append(pods, pod.DeepCopy())
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	return pods, err
}

package karpenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/daemonsets"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// PlannedNode is a node that would be launched.
type PlannedNode struct {
	offer.Offer

	Pool string
	Pods []*corev1.Pod
	// Requests includes the DaemonSets'.
	Requests corev1.ResourceList
}

// SimulationResult is what the controller would do with some pods, in a cluster that has none of its nodes.
type SimulationResult struct {
	Nodes    []*PlannedNode
	Unplaced map[*corev1.Pod]error
	// Solving is the time spent scheduling and packing.
	Solving time.Duration
}

var nodePoolLabels = regexp.MustCompile(`, requirements=.*, resources=`)

// Brief shortens, for display, core's message on why a pod fits nowhere. That message repeats every label of every NodePool.
func Brief(why error) string {
	var reasons []string
	for reason := range strings.SplitSeq(why.Error(), "; ") {
		reason = nodePoolLabels.ReplaceAllString(reason, " for ")
		if !slices.Contains(reasons, reason) {
			reasons = append(reasons, reason)
		}
	}
	return strings.Join(reasons, ", and ")
}

// simulation is one call to Simulate.
type simulation struct {
	*CloudProvider

	client  client.Client
	cluster *state.Cluster
	planner provisioning.Planner
	result  SimulationResult
	byClaim map[string]*PlannedNode
	daemons daemonsets.Pods
}

// Simulate plans as the controller does, and launches those nodes, until a round launches none. Of the account's bounds,
// only public addresses and the node cap affect the packing. Pods beyond them get nodes too, so that the caller sees the whole need.
func (s *Simulator) Simulate(ctx context.Context, pods []*corev1.Pod) (_ SimulationResult, err error) {
	kubeClient := daemonsets.WithLimitRanges(provisioning.SchedulerClient(s.client), s.client, clock.RealClock{})
	run := &simulation{CloudProvider: s.provider, client: kubeClient, byClaim: map[string]*PlannedNode{}}
	run.cluster = state.NewCluster(clock.RealClock{}, kubeClient, s.provider)
	run.planner = provisioning.Planner{
		Client: kubeClient, Cluster: run.cluster, CloudProvider: s.provider, InstanceTypes: s.provider.instanceTypes, Patcher: provisioning.AnyPatch{},
		Provisioner: coreprovisioning.NewProvisioner(kubeClient, discardEvents{}, s.provider, run.cluster, clock.RealClock{}, nil, nil),
	}
	run.daemons, err = daemonsets.List(ctx, kubeClient, run.cluster)
	if err != nil {
		return SimulationResult{}, err
	}
	if err := cmp.Or(run.addNodes(ctx), run.launchStatic(run.withQuota(ctx))); err != nil {
		return SimulationResult{}, err
	}
	var valid []*corev1.Pod
	invalid := map[*corev1.Pod]error{}
	for _, pod := range pods {
		if err := run.planner.Provisioner.Validate(ctx, pod); err != nil {
			invalid[pod] = err
		} else {
			valid = append(valid, pod)
		}
	}
	err = run.provisionUntilStable(ctx, valid)
	maps.Copy(run.result.Unplaced, invalid)
	for _, node := range run.result.Nodes {
		node.Requests = resources.Merge(resources.RequestsForPods(node.Pods...), node.Requests)
	}
	return run.result, err
}

func (s *simulation) addNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	err := s.client.List(ctx, &nodes)
	for i := range nodes.Items {
		err = errors.Join(err, s.cluster.UpdateNode(ctx, &nodes.Items[i]))
	}
	return err
}

// withQuota counts the public addresses of the nodes so far, and makes all other quota unlimited.
func (s *simulation) withQuota(ctx context.Context) context.Context {
	freed := quota.Amounts{}
	for _, level := range s.instanceTypes.Availability(ctx).Quota {
		freed[level.Limit] = math.MaxInt32
	}
	if !s.planner.IgnoreAccountBounds {
		freed[quota.PublicIPv4] = 0
		for _, node := range s.result.Nodes {
			freed[quota.PublicIPv4] -= node.Need[quota.PublicIPv4]
		}
	}
	return instancetype.WithFreedQuota(ctx, freed)
}

func (s *simulation) provisionUntilStable(ctx context.Context, pods []*corev1.Pod) error {
	s.result.Unplaced = map[*corev1.Pod]error{}
	for len(pods) > 0 {
		before := len(s.result.Nodes)
		if err := s.provision(s.withQuota(ctx), pods); err != nil {
			return err
		}
		stable := len(s.result.Nodes) == before
		if len(s.result.Unplaced) == 0 || stable && s.planner.IgnoreAccountBounds {
			break
		}
		s.planner.IgnoreAccountBounds = s.planner.IgnoreAccountBounds || stable
	}
	return nil
}

// provision schedules all the pods again, as the controller does while none of the nodes has joined.
func (s *simulation) provision(ctx context.Context, pods []*corev1.Pod) error {
	began := time.Now()
	results, err := s.planner.Plan(ctx, pods, s.cluster.DeepCopyNodes(), nil)
	if err != nil {
		return err
	}
	s.result.Solving += time.Since(began)
	s.result.Unplaced = results.PodErrors
	for _, existing := range results.ExistingNodes {
		if existing.NodeClaim != nil {
			s.byClaim[existing.NodeClaim.Name].Pods = existing.Pods
		}
	}
	for _, planned := range results.NewNodeClaims {
		if err := s.launch(ctx, planned.ToNodeClaim(), planned.Pods); err != nil {
			return err
		}
	}
	return nil
}

func (s *simulation) launchStatic(ctx context.Context) error {
	var pools karpv1.NodePoolList
	if err := s.client.List(ctx, &pools); err != nil {
		return err
	}
	for i := range pools.Items {
		pool := &pools.Items[i]
		replicas := ptr.Deref(pool.Spec.Replicas, 0)
		if most, limited := pool.Spec.Limits[resources.Node]; limited {
			replicas = min(replicas, most.Value())
		}
		for range replicas {
			if err := s.launch(ctx, corescheduling.NewNodeClaimTemplate(pool).ToNodeClaim(), nil); err != nil {
				return err
			}
		}
	}
	if len(pools.Items) == 0 || slices.ContainsFunc(pools.Items, func(pool karpv1.NodePool) bool { return pool.Spec.Replicas == nil }) {
		return nil
	}
	// Core builds no scheduler for static NodePools alone, so it is given a dynamic one that can launch nothing.
	full := pools.Items[0].DeepCopy()
	full.ResourceVersion = ""
	full.Name += "-is-full"
	full.Spec.Replicas = nil
	full.Spec.Limits = karpv1.Limits{resources.Node: resource.Quantity{}}
	return s.client.Create(ctx, full)
}

// launch is Create without the create request.
func (s *simulation) launch(ctx context.Context, claim *karpv1.NodeClaim, pods []*corev1.Pod) error {
	claim.Name = fmt.Sprint(claim.GenerateName, len(s.result.Nodes))
	spec, err := s.launchSpec(ctx, claim)
	if err != nil {
		return err
	}
	launched, err := spec.Simulate(s.instanceTypes.Availability(ctx))
	if err != nil {
		return err
	}
	node := &PlannedNode{Offer: launched, Pool: spec.Pool.Name, Pods: pods}
	s.cluster.UpdateNodeClaim(claim)
	node.Requests = s.daemons.OfNode(claim.Labels, claim.Spec.Taints).Requests()
	s.byClaim[claim.Name] = node
	s.result.Nodes = append(s.result.Nodes, node)
	return nil
}

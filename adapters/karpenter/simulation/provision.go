package simulation

import (
	"context"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// PlannedNode is a node that would be launched.
type PlannedNode struct {
	offer.Offer

	Pool string
	Pods []*corev1.Pod
	// Requests includes the DaemonSets'.
	Requests corev1.ResourceList
}

// Provisioned is what the controller would do with some pods, in a cluster that has none of its nodes.
type Provisioned struct {
	Nodes    []*PlannedNode
	Unplaced map[*corev1.Pod]error
	// Solving is the time spent scheduling and packing.
	Solving time.Duration
}

// fullPoolName is that of a NodePool that can launch nothing.
const fullPoolName = "static-nodepools-are-full"

var nodePoolLabels = regexp.MustCompile(`, requirements=.*, resources=`)

// brief shortens, for display, core's message on why a pod fits nowhere. That message repeats every label of every NodePool.
func brief(why error) string {
	var reasons []string
	for reason := range strings.SplitSeq(why.Error(), "; ") {
		reasons = append(reasons, nodePoolLabels.ReplaceAllString(reason, " for "))
	}
	return strings.Join(lo.Uniq(reasons), ", and ")
}

// provisioningRun is one call to Provision.
type provisioningRun struct {
	*Cluster
	daemons core.DaemonSetPods
	result  Provisioned
	byClaim map[string]*PlannedNode
}

// Provision plans as the controller does, and launches those nodes, until a round launches none. Of the account's bounds,
// only public addresses and the node cap affect the packing. Pods beyond them get nodes too, so that the caller sees the whole need.
func (c *Cluster) Provision(ctx context.Context, pods []*corev1.Pod) (_ Provisioned, err error) {
	s := &provisioningRun{Cluster: c, byClaim: map[string]*PlannedNode{}, result: Provisioned{Unplaced: map[*corev1.Pod]error{}}}
	s.daemons, err = c.stack.DaemonSetPods(ctx)
	if err != nil {
		return Provisioned{}, err
	}
	if err := s.launchStatic(ctx); err != nil {
		return Provisioned{}, err
	}
	var valid []*corev1.Pod
	invalid := map[*corev1.Pod]error{}
	for _, pod := range pods {
		if err := c.stack.Validate(ctx, pod); err != nil {
			invalid[pod] = err
		} else {
			valid = append(valid, pod)
		}
	}
	err = s.provisionUntilStable(ctx, valid)
	maps.Copy(s.result.Unplaced, invalid)
	for name, node := range s.byClaim {
		node.Requests = resources.Merge(resources.RequestsForPods(node.Pods...), node.Requests)
		for _, pod := range node.Pods {
			c.store.bind(pod, name)
		}
	}
	return s.result, err
}

func (s *provisioningRun) provisionUntilStable(ctx context.Context, pods []*corev1.Pod) error {
	for bounds := core.AddressesAndNodeCap; ; {
		before := len(s.result.Nodes)
		if err := s.provision(s.within(ctx, bounds), pods); err != nil {
			return err
		}
		isStable := len(s.result.Nodes) == before
		if len(s.result.Unplaced) == 0 || isStable && bounds == core.NoBounds {
			return nil
		}
		if isStable {
			bounds = core.NoBounds
		}
	}
}

// provision schedules all the pods again, as the controller does while none of the nodes has joined.
func (s *provisioningRun) provision(ctx context.Context, pods []*corev1.Pod) error {
	began := time.Now()
	results, err := s.planner.Plan(ctx, core.Batch{Pods: pods, Nodes: s.stack.Cluster.DeepCopyNodes()})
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
		if err := s.addNode(ctx, planned.ToNodeClaim(), planned.Pods); err != nil {
			return err
		}
	}
	return nil
}

func (s *provisioningRun) launchStatic(ctx context.Context) error {
	pools, err := kube.ListNodePools(ctx, s.store)
	if err != nil {
		return err
	}
	for _, pool := range pools {
		replicas := ptr.Deref(pool.Spec.Replicas, 0)
		if most, limited := pool.Spec.Limits[resources.Node]; limited {
			replicas = min(replicas, most.Value())
		}
		for range replicas {
			if err := s.addNode(ctx, corescheduling.NewNodeClaimTemplate(pool).ToNodeClaim(), nil); err != nil {
				return err
			}
		}
	}
	if len(pools) == 0 || slices.ContainsFunc(pools, func(pool *karpv1.NodePool) bool { return pool.Spec.Replicas == nil }) {
		return nil
	}
	// Core builds no scheduler for static NodePools alone, so it is given a dynamic one that can launch nothing.
	full := pools[0].DeepCopy()
	full.Name = fullPoolName
	full.Spec.Replicas = nil
	full.Spec.Limits = karpv1.Limits{resources.Node: resource.Quantity{}}
	s.store.pools[full.Name] = full
	return nil
}

func (s *provisioningRun) addNode(ctx context.Context, claim *karpv1.NodeClaim, pods []*corev1.Pod) error {
	launched, err := s.launch(ctx, claim, core.NoBounds)
	if err != nil {
		return err
	}
	s.stack.Cluster.UpdateNodeClaim(claim)
	daemons := s.daemons.OfNode(claim.Labels, claim.Spec.Taints)
	node := &PlannedNode{Offer: launched, Pool: claim.Labels[karpv1.NodePoolLabelKey], Pods: pods, Requests: daemons.Requests()}
	s.byClaim[claim.Name] = node
	s.result.Nodes = append(s.result.Nodes, node)
	return nil
}

// WhyUnplaced says why Provision has left a pod without a node. It uses core's own error only if it finds no plainer cause.
func (c *Cluster) WhyUnplaced(ctx context.Context, pod *corev1.Pod, why error) string {
	verdicts, _ := c.Explain(c.within(ctx, core.NoBounds), pod) // The prices have been read.
	verdicts = slices.DeleteFunc(verdicts, func(v explain.Verdict) bool { return v.Stage == explain.Static || v.Pool == fullPoolName })
	if len(verdicts) == 0 || verdicts[0].Stage == explain.Launchable {
		return brief(why)
	}
	var reasons []string
	for _, verdict := range verdicts {
		if verdict.Pool == "" {
			return verdict.Error()
		}
		reasons = append(reasons, "in NodePool "+verdict.Pool+", "+verdict.Error())
	}
	return strings.Join(reasons, ". And ")
}

// Refusal says why core's scheduler gives a pod no node in one NodePool, such as for minValues or a spread. It is "" if it does.
// The pod's affinity to other pods is left out, because the Cluster has none.
func (c *Cluster) Refusal(ctx context.Context, pod *corev1.Pod, pool string) string {
	alone := pod.DeepCopy()
	if alone.Spec.Affinity != nil {
		alone.Spec.Affinity.PodAffinity = nil
	}
	results, err := c.planner.PlanMove(ctx, pool, []*corev1.Pod{alone}, provisioning.SpareRoom{}, nil)
	if err := errors.Join(append(lo.Values(results.PodErrors), err)...); err != nil {
		return brief(err)
	}
	return ""
}

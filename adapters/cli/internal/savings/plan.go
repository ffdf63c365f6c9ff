package savings

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/prices"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodegroup"
)

// plan finds the nodes to keep and those to launch. A pod that no NodePool takes stays, and then so does its node.
func (c *comparison) plan(ctx context.Context) ([]*simulation.PlannedNode, error) {
	for {
		objects, moving := c.keepNodes()
		pools := c.pools()
		objects = slices.Concat(connection.Append(objects, pools), c.classes(pools), c.cluster.others)
		simulator, err := simulation.NewOffline(ctx, c.prices.Catalog, spending.NothingStored(), objects)
		if err != nil {
			return nil, err
		}
		result, err := simulator.Provision(ctx, moving)
		if err != nil {
			return nil, err
		}
		if len(result.Unplaced) == 0 {
			return result.Nodes, nil
		}
		if err := c.keepUnplaced(ctx, simulator, result.Unplaced); err != nil {
			return nil, err
		}
	}
}

// keepUnplaced gives at least one more pod a reason to stay, or fails.
func (c *comparison) keepUnplaced(ctx context.Context, simulator *simulation.Cluster, unplaced map[*corev1.Pod]error) error {
	whyByUID := lo.MapKeys(unplaced, func(_ error, pod *corev1.Pod) types.UID { return pod.UID })
	for _, pod := range c.pods {
		why := whyByUID[pod.UID]
		if why == nil {
			continue
		}
		reason := "it must not run on Karpenter's nodes"
		if !errors.Is(why, core.ErrAvoidsKarpenter) {
			reason = "no NodePool would take it (" + simulator.WhyUnplaced(ctx, evicted(pod), why) + ")"
		}
		if c.groupNodes[pod.Spec.NodeName] == nil {
			return fmt.Errorf("pod %s runs on Karpenter's node %s, but %s", client.ObjectKeyFromObject(pod), pod.Spec.NodeName, reason)
		}
		c.reasons[pod.UID] = reason
	}
	return nil
}

// keepNodes returns the Nodes that stay with their pods, and the pods that move.
func (c *comparison) keepNodes() (kept []client.Object, moving []*corev1.Pod) {
	var forController []string
	c.Keep, forController = nodegroup.Keep(c.candidates())
	isInstalled := slices.ContainsFunc(c.pods, isController)
	stays := sets.New[types.UID]()
	for _, name := range c.Keep {
		node := c.groupNodes[name]
		kept = append(kept, node)
		for _, pod := range c.keepNode(node, !isInstalled && slices.Contains(forController, name)) {
			kept = append(kept, pod)
			stays.Insert(pod.UID)
		}
	}
	for _, pod := range c.pods {
		if !stays.Has(pod.UID) && !podspec.IsPerNode(pod) {
			moving = append(moving, evicted(pod))
		}
	}
	return kept, moving
}

func (c *comparison) candidates() (candidates []nodegroup.Node) {
	fixed := sets.New[string]()
	for _, pod := range c.pods {
		if c.reasons[pod.UID] != "" {
			fixed.Insert(pod.Spec.NodeName)
		}
	}
	for _, g := range c.groups {
		for _, name := range g.Nodes {
			if node := c.groupNodes[name]; node != nil {
				isTainted := slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule })
				candidates = append(candidates, nodegroup.Node{
					Name: name, Group: g.Name, Price: g.quote.Total(), TakesAnyPod: kube.IsReady(node) && !isTainted,
					HasFixedPod: fixed.Has(name) || c.snapshot.Node(name).IsPinned(),
				})
			}
		}
	}
	return candidates
}

// pools returns the cluster's own NodePools without their limits, and the replacements that it does not have yet.
func (c *comparison) pools() (pools []*karpv1.NodePool) {
	for _, live := range c.cluster.pools {
		pool := live.DeepCopy()
		pool.Spec.Limits = nil
		pools = append(pools, pool)
	}
	for _, pool := range c.replacements {
		pools = append(pools, pool.NodePool)
	}
	return lo.UniqBy(pools, (*karpv1.NodePool).GetName)
}

// classes returns the NodeClasses of the NodePools. One that does not exist has an empty spec.
func (c *comparison) classes(pools []*karpv1.NodePool) []client.Object {
	live := kube.ByName(lo.ToSlicePtr(c.cluster.classes.Items))
	classes := map[string]client.Object{}
	for _, pool := range pools {
		name := pool.Spec.Template.Spec.NodeClassRef.Name
		class := cmp.Or(live[name].DeepCopy(), &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: name}})
		class.Status.Template = cmp.Or(class.Status.Template, &v1alpha2.Template{UUID: string(prices.Template.ID), Size: prices.Template.SizeGB})
		classes[class.Name] = class
	}
	return slices.Collect(maps.Values(classes))
}

package karpenter

import (
	"context"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/operator/injection"
	"sigs.k8s.io/karpenter/pkg/utils/daemonset"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/packing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// openPassInterval is the longest that a pod waits for a plan above the ceiling while others keep arriving.
const openPassInterval = time.Minute

// ceilings holds, by pool, the price above which plans are kept from core.
type ceilings map[string]pricing.Rate

// apply leaves GPU plans alone, as packing knows nothing of GPUs.
func (c ceilings) apply(pool string, instanceTypes []*cloudprovider.InstanceType) []*cloudprovider.InstanceType {
	ceiling, capped := c[pool]
	for i, it := range instanceTypes {
		if capped && isPackable(it) && pricing.FromPerHour(it.Offerings[0].Price) > ceiling {
			instanceTypes[i] = withdrawn(it)
		}
	}
	return instanceTypes
}

func isPackable(it *cloudprovider.InstanceType) bool {
	return it.Offerings[0].Available && resources.IsZero(it.Capacity[gpuResource])
}

// packer shows core's provisioner, for each batch of pods, only the plans that
// pack it cheapest. Everything else in core sees all plans.
type packer struct {
	cloudprovider.CloudProvider

	provider *CloudProvider
	client   client.Client
	cluster  *state.Cluster

	mu       sync.Mutex
	pass     types.UID
	current  ceilings
	lastOpen time.Time
}

func (k *packer) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	instanceTypes, err := k.CloudProvider.GetInstanceTypes(ctx, pool)
	if err != nil || injection.GetControllerName(ctx) != "provisioner" || !packsForPrice(pool) {
		return instanceTypes, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if pass := controller.ReconcileIDFromContext(ctx); pass != k.pass {
		if k.current, err = k.plan(ctx); err != nil {
			return nil, err
		}
		k.pass = pass
	}
	return k.current.apply(pool.Name, instanceTypes), nil
}

// packsForPrice is false for a pool with minValues, which asks for the opposite of a narrow choice.
func packsForPrice(pool *karpv1.NodePool) bool {
	return pool.Annotations[v1alpha2.AnnotationPackForPrice] == "true" && !poolRequirements(pool).HasMinValues()
}

// plan sets no ceiling now and then, for pods that need a dear plan for some other reason than their size.
func (k *packer) plan(ctx context.Context) (ceilings, error) {
	pending, err := nodeutils.GetProvisionablePods(ctx, k.client)
	if err != nil {
		return nil, err
	}
	waiting := slices.DeleteFunc(pending, func(pod *corev1.Pod) bool {
		return k.cluster.NodeClaimExists(k.cluster.PodNodeClaimMapping(client.ObjectKeyFromObject(pod)))
	})
	if slices.ContainsFunc(waiting, func(pod *corev1.Pod) bool { return isStuck(k.cluster, pod) }) && time.Since(k.lastOpen) > openPassInterval {
		k.lastOpen = time.Now()
		return ceilings{}, nil
	}
	nodes := 0
	for range k.cluster.Nodes() {
		nodes++
	}
	return k.provider.ceilingsFor(ctx, k.client, k.CloudProvider, waiting, nodes)
}

// ceilingsFor takes instance types from source, which may have overlays applied.
func (p *CloudProvider) ceilingsFor(ctx context.Context, reader client.Client, source cloudprovider.CloudProvider, pods []*corev1.Pod, nodes int) (ceilings, error) {
	pools, err := p.dynamicPools(ctx, reader)
	if err != nil {
		return nil, err
	}
	pools = slices.DeleteFunc(pools, func(pool *karpv1.NodePool) bool { return !packsForPrice(pool) })
	plans, batch := make([][]packing.Plan, len(pools)), make([]packing.Pod, len(pods))
	for i, pod := range pods {
		batch[i].Size = sizeOf(resources.RequestsForPods(pod))
	}
	for i, pool := range pools {
		h := hostOf(pool)
		daemons := sizeOf(daemonRequests(ctx, reader, h))
		instanceTypes, _ := source.GetInstanceTypes(ctx, pool) // Core skips such a pool too.
		for _, it := range instanceTypes {
			if isPackable(it) && admits(h.requirements, it) {
				plans[i] = append(plans[i], packingPlan(it, daemons))
			}
		}
		for j, pod := range pods {
			if h.takes(pod) {
				batch[j].Pools = append(batch[j].Pools, i)
			}
		}
	}
	byPool := ceilings{}
	for i, ceiling := range packing.Ceilings(batch, plans, p.nodeAllowance(ctx, pools, nodes)) {
		byPool[pools[i].Name] = ceiling
	}
	return byPool, nil
}

// nodeAllowance goes by the cluster's size and, where nodes get one, by the public addresses left.
func (p *CloudProvider) nodeAllowance(ctx context.Context, pools []*karpv1.NodePool, nodes int) int {
	allowance := packing.Unbounded
	if most := p.config.Catalog.Snapshot().Cluster.Value.MaxNodes; most > 0 {
		allowance = packing.NodeAllowance(most-nodes, most)
	}
	public := slices.ContainsFunc(pools, func(pool *karpv1.NodePool) bool {
		m, err := p.menuOf(ctx, pool)
		return err == nil && m.terms.Class.Interfaces(m.terms.Cluster).Public
	})
	for _, level := range p.supply(ctx).Room {
		if public && level.Limit == quota.PublicIPv4 {
			allowance = min(allowance, packing.NodeAllowance(level.Free(), level.Allowed))
		}
	}
	return allowance
}

// daemonRequests is what the DaemonSets take of each of a pool's nodes. With no listing it is nothing.
func daemonRequests(ctx context.Context, reader client.Reader, h host) corev1.ResourceList {
	var sets appsv1.DaemonSetList
	_ = reader.List(ctx, &sets)
	var pods []*corev1.Pod
	for i := range sets.Items {
		if pod := daemonset.PodForDaemonSet(&sets.Items[i]); pod != nil && h.takes(pod) {
			pods = append(pods, pod)
		}
	}
	return resources.RequestsForPods(pods...)
}

func sizeOf(list corev1.ResourceList) packing.Size {
	return packing.Size{MilliCPU: list.Cpu().MilliValue(), MemoryBytes: list.Memory().Value(), Pods: list.Pods().Value()}
}

func packingPlan(it *cloudprovider.InstanceType, daemons packing.Size) packing.Plan {
	return packing.Plan{Name: it.Name, Room: sizeOf(it.Allocatable()).Minus(daemons), Price: pricing.FromPerHour(it.Offerings[0].Price)}
}

package replay

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/trace"
)

// Policy is a way to manage nodes. All but Default are edits of each NodePool.
type Policy string

// The policies.
const (
	// Default leaves the NodePools as they are.
	Default Policy = "default"
	// Stock turns off all that this provider adds to Karpenter. Jobs are marked do-not-disrupt, as Karpenter's users do.
	Stock Policy = "stock"
	// Stock30m is Stock with a wait of 30 minutes before consolidation.
	Stock30m Policy = "stock-30m"
	// NodeGroup is Stock on a single plan, with a wait of 10 minutes. It stands for Cluster Autoscaler.
	NodeGroup Policy = "node-group"
)

// Policies lists them all.
var Policies = []Policy{Default, Stock, Stock30m, NodeGroup}

var consolidateAfter = map[Policy]time.Duration{Stock: 0, Stock30m: 30 * time.Minute, NodeGroup: 10 * time.Minute}

// edit changes a NodePool. plan is that of NodeGroup.
func (p Policy) edit(pool *karpv1.NodePool, plan string) {
	if p == Default {
		return
	}
	pool.Annotations = lo.Assign(pool.Annotations, map[string]string{
		v1alpha2.AnnotationPackForPrice: "false", v1alpha2.AnnotationPaidHour: "false", v1alpha2.AnnotationProtectWorkloads: "false",
	})
	pool.Spec.Disruption.ConsolidateAfter = karpv1.MustParseNillableDuration(consolidateAfter[p].String())
	if p == NodeGroup {
		requirements := &pool.Spec.Template.Spec.Requirements
		*requirements = slices.DeleteFunc(*requirements, choosesPlans)
		*requirements = append(*requirements, karpv1.NodeSelectorRequirementWithMinValues{
			Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{plan},
		})
	}
}

func choosesPlans(r karpv1.NodeSelectorRequirementWithMinValues) bool {
	return r.Key == corev1.LabelInstanceTypeStable || strings.HasPrefix(r.Key, v1alpha2.Group+"/")
}

// A node group's plan has at least this size.
const (
	groupCores     = 4
	groupMemoryMiB = 8 << 10
)

// What a node is assumed to keep from pods, for the kubelet and the DaemonSets.
const (
	keptMilliCPU    = 600
	keptMemoryMiB   = 1024
	keptMemoryShare = 0.1
)

// PlanForNodeGroup returns the cheapest plan of at least 4 cores and 8 GB that has room for any pod of the trace.
// It ignores the pods that no plan holds.
func PlanForNodeGroup(catalog *upcloudtest.Catalog, load trace.Trace) string {
	plans := slices.DeleteFunc(slices.Clone(catalog.Plans), func(p upcloudtest.Plan) bool {
		return p.GPUs > 0 || p.Current != "yes" || p.Cores < groupCores || p.MemoryMiB < groupMemoryMiB
	})
	for _, row := range load {
		holding := lo.Filter(plans, func(p upcloudtest.Plan, _ int) bool {
			return row.MilliCPU+keptMilliCPU <= int64(p.Cores)*1000 && float64(row.MemoryMiB+keptMemoryMiB) <= float64(p.MemoryMiB)*(1-keptMemoryShare)
		})
		if len(holding) > 0 {
			plans = holding
		}
	}
	// A plan with no price is not on sale.
	cents := func(p upcloudtest.Plan) float64 { return cmp.Or(catalog.Cents("server_plan_"+p.Name), math.Inf(1)) }
	return lo.MinBy(plans, func(a, b upcloudtest.Plan) bool { return cents(a) < cents(b) }).Name
}

package nodepool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/internal/spelling"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

const limitsPath = "spec.limits."

var nodeResources = []string{string(capacity.CPU), string(capacity.Memory), string(capacity.Storage), string(capacity.Pods), string(capacity.GPU), string(resources.Node)}

func checkLimits(pool *karpv1.NodePool, c Catalog) (problems []advice.Problem) {
	allowed := allowedOffers(pool, c)
	for _, name := range slices.Sorted(maps.Keys(pool.Spec.Limits)) {
		_, nodesHaveIt := pool.Status.Resources[name]
		var problem advice.Problem
		if slices.Contains(nodeResources, string(name)) {
			problem = checkLimit(pool, name, allowed)
		} else if !nodesHaveIt && !slices.Contains(c.OtherResources, name) {
			problem = advice.Problem{Cause: "no node has this resource, so it limits nothing", Fix: spelling.DidYouMean(string(name), nodeResources, "use one of "+strings.Join(nodeResources, ", "))}
		}
		if problem.Cause != "" {
			problem.Field = limitsPath + string(name)
			problems = append(problems, problem)
		}
	}
	if len(problems) == 0 && len(allowed) > 0 && !slices.ContainsFunc(allowed, func(o offer.Offer) bool { return isWithin(pool.Spec.Limits, o) }) {
		return []advice.Problem{{Field: "spec.limits", Cause: "together they allow no node of any plan", Fix: "raise them"}}
	}
	return problems
}

// checkLimit returns the zero value if there is no finding.
func checkLimit(pool *karpv1.NodePool, name corev1.ResourceName, allowed []offer.Offer) advice.Problem {
	limit := pool.Spec.Limits[name]
	if replicas := ptr.Deref(pool.Spec.Replicas, 0); name == resources.Node && limit.CmpInt64(replicas) < 0 {
		return advice.Problem{Cause: fmt.Sprintf("it is below the %d replicas", replicas), Fix: "raise it"}
	}
	if len(allowed) == 0 {
		return advice.Problem{}
	}
	byAmount := func(a, b offer.Offer) int { return new(amountOf(a, name)).Cmp(amountOf(b, name)) }
	smallest := slices.MinFunc(allowed, byAmount)
	least := amountOf(smallest, name)
	most := amountOf(slices.MaxFunc(allowed, byAmount), name)
	switch {
	case limit.Format == resource.BinarySI && name != corev1.ResourceMemory && name != corev1.ResourceEphemeralStorage:
		return advice.Problem{Cause: fmt.Sprintf("%s is an amount of bytes, and so large that it limits nothing", &limit), Fix: "write a number with no unit"}
	case limit.Cmp(least) < 0:
		return advice.Problem{Cause: fmt.Sprintf("%s allows no node: the smallest plan, %s, has %s", &limit, smallest.Plan.Name, &least), Fix: "raise it, and check its unit"}
	case most.IsZero() && !limit.IsZero():
		return advice.Problem{Cause: "none of the NodePool's plans has this resource, so it limits nothing", Fix: "limit cpu or memory"}
	case least.IsZero() && len(pool.Spec.Limits) == 1:
		return advice.Problem{Cause: "it is the only limit, and some of the NodePool's plans lack this resource", Fix: "limit cpu or memory too"}
	}
	return advice.Problem{}
}

func isWithin(limits karpv1.Limits, o offer.Offer) bool {
	for name, limit := range limits {
		if limit.Cmp(amountOf(o, name)) < 0 {
			return false
		}
	}
	return true
}

// amountOf is what a node of the offer counts against a limit.
func amountOf(o offer.Offer, name corev1.ResourceName) resource.Quantity {
	if name == resources.Node {
		return resource.MustParse("1")
	}
	counted := capacity.Resource(name)
	return resource.MustParse(counted.Format(o.Node.Capacity[counted]))
}

// allowedOffers leaves the zone out of account, and takes GPU plans to be offered only if a requirement could ask for them.
func allowedOffers(pool *karpv1.NodePool, c Catalog) []offer.Offer {
	requirements := scheduling.NewLabelRequirements(pool.Spec.Template.Labels)
	for _, r := range pool.Spec.Template.Spec.Requirements {
		// Core panics on a comparison with no value, which the API server refuses.
		if len(r.Values) > 0 || r.Operator == corev1.NodeSelectorOpExists || r.Operator == corev1.NodeSelectorOpDoesNotExist {
			requirements.Add(scheduling.NewRequirement(r.Key, r.Operator, r.Values...))
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Offers), func(o offer.Offer) bool {
		labels := scheduling.NewLabelRequirements(kube.PlanLabels(o.Plan, ""))
		delete(labels, corev1.LabelTopologyZone)
		delete(labels, corev1.LabelTopologyRegion)
		for _, key := range []string{v1alpha2.LabelGPUCount, v1alpha2.LabelGPUModel} {
			if !labels.Has(key) {
				labels.Add(scheduling.NewRequirement(key, corev1.NodeSelectorOpDoesNotExist))
			}
		}
		return o.Excluded != "" || requirements.Intersects(labels) != nil
	})
}

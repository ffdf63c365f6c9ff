package nodeclass

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/quota"
)

// poolLimit maps a NodePool limit to the account's limit on the same resource.
type poolLimit struct {
	resource corev1.ResourceName
	// label holds a node's amount, in the account's unit.
	label string
	// unit converts the account's unit to the NodePool's.
	unit   int64
	format resource.Format
}

var poolLimits = map[quota.Limit]poolLimit{
	quota.Cores:  {corev1.ResourceCPU, v1alpha2.LabelCPU, 1, resource.DecimalSI},
	quota.Memory: {corev1.ResourceMemory, v1alpha2.LabelMemory, capacity.MiB, resource.BinarySI},
	quota.GPUs:   {corev1.ResourceName(capacity.GPU), v1alpha2.LabelGPUCount, 1, resource.DecimalSI},
}

// LimitWarnings says where the NodePools' limits add up to more than the account's quota allows.
func LimitWarnings(ctx context.Context, reader client.Reader, freeQuota quota.Levels) ([]advice.Problem, error) {
	pools, poolsErr := kube.ListNodePools(ctx, reader)
	claims, claimsErr := kube.ListNodeClaims(ctx, reader)
	if err := errors.Join(poolsErr, claimsErr); err != nil {
		return nil, err
	}
	var warnings []advice.Problem
	for _, level := range freeQuota {
		limit, shared := poolLimits[level.Limit]
		if !shared || level.Inferred {
			continue
		}
		share := level.Share(limit.usedBy(claims))
		fits := resource.NewQuantity(int64(share.ForNodePools)*limit.unit, limit.format)
		if sum, names := limit.sum(pools); sum.Cmp(*fits) > 0 {
			amount := level.Limit.Format
			warnings = append(warnings, advice.Problem{
				Cause: fmt.Sprintf("limits.%s adds up to %s in NodePools %s, but %s would fit: the account's limit on %s is %s, other servers use %s, and %s are reserved",
					limit.resource, &sum, strings.Join(names, ", "), fits, level.Limit, amount(level.Allowed), amount(share.OtherServers), amount(level.Reserved)),
				Fix: "lower the NodePools' limits, or ask UpCloud for more quota",
			})
		}
	}
	return warnings, nil
}

func (l poolLimit) usedBy(claims []*karpv1.NodeClaim) (used int) {
	for _, claim := range claims {
		amount, _ := strconv.Atoi(claim.Labels[l.label])
		used += amount
	}
	return used
}

func (l poolLimit) sum(pools []*karpv1.NodePool) (sum resource.Quantity, names []string) {
	for _, pool := range pools {
		if amount, set := pool.Spec.Limits[l.resource]; set {
			sum.Add(amount)
			names = append(names, pool.Name)
		}
	}
	slices.Sort(names)
	return sum, names
}

package chaos

import (
	"net/http"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/audit"
)

// scarcityMemory is longer than the controller passes over a plan after a refusal, or a spot plan after a reclaim.
const scarcityMemory = 65 * time.Minute

// scarcity is a time in which a plan was sold out or, with no plan, the quota of cores was low.
type scarcity struct {
	plan string
	// until is zero while it lasts.
	from, until time.Time
}

// excuses reports whether it may have been the reason to buy one plan and not the other.
func (s scarcity) excuses(bought, other upcloudtest.Plan, at time.Time) bool {
	isAffected := s.plan == other.Name || s.plan == "" && other.Cores > bought.Cores
	return isAffected && !at.Before(s.from) && (s.until.IsZero() || at.Sub(s.until) < scarcityMemory)
}

func (k *checker) endScarcity() {
	for i := range k.scarce {
		if k.scarce[i].until.IsZero() {
			k.scarce[i].until = time.Now()
		}
	}
}

// noteFailedCreates makes a plan scarce at each create request for it that has failed.
func (k *checker) noteFailedCreates(creates []upcloudtest.Call) {
	for _, call := range creates {
		if call.Status != http.StatusAccepted {
			k.scarce = append(k.scarce, scarcity{plan: call.Plan, from: call.At, until: call.At})
		}
	}
}

func plansOf(claim *karpv1.NodeClaim) []string {
	for _, requirement := range claim.Spec.Requirements {
		if requirement.Key == corev1.LabelInstanceTypeStable && requirement.Operator == corev1.NodeSelectorOpIn {
			return requirement.Values
		}
	}
	return nil
}

// checkPurchases compares each server with the other plans that its NodeClaim allowed.
func (k *checker) checkPurchases(catalog *upcloudtest.Catalog, created []upcloudtest.Entry) {
	for _, entry := range created {
		bought := entry.Server.Plan
		k.check("a GPU was bought that nobody asked for", bought.GPUs == 0 || entry.Server.Labels[audit.LabelNodePool] == gpuPool, entry.Server.Hostname)
		allowed := k.allowedPlans[entry.Server.Labels[audit.LabelNodeClaimUID]]
		others := lo.Filter(catalog.Plans, func(other upcloudtest.Plan, _ int) bool {
			wasScarce := slices.ContainsFunc(k.scarce, func(s scarcity) bool { return s.excuses(bought, other, entry.At) })
			return slices.Contains(allowed, other.Name) && other.Name != bought.Name && !wasScarce
		})
		if len(others) > 0 {
			cheapest := lo.MinBy(others, func(a, b upcloudtest.Plan) bool { return allIn(catalog, a) < allIn(catalog, b) })
			isCheapest := allIn(catalog, bought) <= allIn(catalog, cheapest)
			k.check("a cheaper plan was allowed and available", isCheapest, entry.Server.Hostname, bought.Name, cheapest.Name)
		}
	}
}

// allIn is the hourly price with the default root disk and a public address. A plan with a bundled disk includes both.
func allIn(catalog *upcloudtest.Catalog, plan upcloudtest.Plan) float64 {
	cents := catalog.Cents("server_plan_" + plan.Name)
	if plan.DiskGB > 0 {
		return cents
	}
	diskGB := 30.0
	if plan.GPUs > 0 {
		diskGB = 100
	}
	return cents + diskGB*catalog.Cents("storage_standard") + catalog.Cents("ipv4_address")
}

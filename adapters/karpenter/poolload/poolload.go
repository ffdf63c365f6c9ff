// Package poolload reads what the rules for a load that changes need to know about a NodePool.
package poolload

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	expiring "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/load"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// worthMaxAge is how long a change of the prices, the NodeClass or the DaemonSets goes unnoticed. It takes a look at every plan.
const worthMaxAge = 5 * time.Minute

// Load is one NodePool's recent load, with the prices that value it.
type Load struct {
	load.Recent

	Worth  offer.Worth
	Period billing.Period
	// RestrictsExpensive is set if pods that cannot be moved are kept off the expensive nodes that do not suit them.
	RestrictsExpensive bool
}

// Reader is safe for concurrent use.
type Reader struct {
	clock         clock.PassiveClock
	stack         *core.Stack
	instanceTypes *instancetype.Provider
	loads         *state.Loads
	hold          billing.Hold
	// worths is keyed by the NodePool's version.
	worths *expiring.Expiring
}

func NewReader(clk clock.Clock, stack *core.Stack, instanceTypes *instancetype.Provider, loads *state.Loads, hold billing.Hold) *Reader {
	return &Reader{clk, stack, instanceTypes, loads, hold, expiring.NewExpiringWithClock(clk)}
}

// Of reports false for a NodePool to which the rules do not apply, and for one whose instance types are not known. Its NodeClass reports that.
func (r *Reader) Of(ctx context.Context, pool *karpv1.NodePool) (_ Load, applies bool) {
	if !nodepool.FollowsLoad(pool, r.hold) {
		return Load{}, false
	}
	worth, err := r.worthIn(ctx, pool)
	if err != nil {
		return Load{}, false
	}
	period := r.hold.Period()
	recent := r.loads.Get()[pool.Name].At(period, r.clock.Now())
	return Load{Recent: recent, Worth: worth, Period: period, RestrictsExpensive: nodepool.SettingsOf(pool).ProtectWorkloads}, true
}

// worthIn includes the plans that are unavailable for now, so that the rules do not change with each rejection.
func (r *Reader) worthIn(ctx context.Context, pool *karpv1.NodePool) (offer.Worth, error) {
	version := fmt.Sprint(pool.Name, pool.UID, pool.Generation)
	cached, _ := r.worths.Get(version)
	if worth, isCached := cached.(offer.Worth); isCached {
		return worth, nil
	}
	set, err := r.instanceTypes.ForNodePool(ctx, pool)
	if err != nil {
		return offer.Worth{}, err
	}
	daemons, err := r.stack.DaemonSetPods(ctx)
	if err != nil {
		return offer.Worth{}, err
	}
	daemons = daemons.OfTemplate(corescheduling.NewNodeClaimTemplate(pool))
	worth := offer.NewWorth(lo.FilterMap(set.Entries, func(entry *instancetype.Entry, _ int) (offer.SizedPlan, bool) {
		room := RoomOf(entry.InstanceType.Allocatable(), daemons.OfInstanceType(entry.InstanceType).Requests())
		return offer.SizedPlan{Name: entry.Plan.Name, Allocatable: room, Price: entry.Price}, entry.Allowed
	}))
	r.worths.Set(version, worth, worthMaxAge)
	return worth, nil
}

// PlanOf returns a node's plan, with the room that its DaemonSets leave.
func PlanOf(claim *karpv1.NodeClaim, allocatable, daemonSetRequests corev1.ResourceList) offer.SizedPlan {
	return offer.SizedPlan{
		Name:        claim.Labels[corev1.LabelInstanceTypeStable],
		Allocatable: RoomOf(allocatable, daemonSetRequests),
		Price:       nodeclaim.Rate(claim),
	}
}

// RoomOf is what a node's DaemonSets leave for other pods.
func RoomOf(allocatable, daemonSetRequests corev1.ResourceList) offer.Size {
	return instancetype.Size(allocatable).Minus(instancetype.Size(daemonSetRequests))
}

// RequestsOf is the sum of the pods' requests.
func RequestsOf(pods ...*corev1.Pod) offer.Size {
	return instancetype.Size(resources.RequestsForPods(pods...))
}

// Package gauges publishes the provider's gauges, from memory. Only the leader does, so that sums over replicas are right.
package gauges

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Controller reads the gauges at each collection.
type Controller struct {
	clock         clock.Clock
	client        client.Reader
	catalog       *catalog.Catalog
	instanceTypes *instancetype.Provider
	pauses        *launch.Pauses
	ledger        *spending.Ledger
	breaker       *spending.CircuitBreaker
	accounts      ports.Accounts
	meter         ports.Meter
	snapshots     snapshot.Source
}

// NewController returns a Controller.
func NewController(
	clk clock.Clock, kubeClient client.Reader, known *catalog.Catalog, instanceTypes *instancetype.Provider,
	pauses *launch.Pauses, ledger *spending.Ledger, breaker *spending.CircuitBreaker, accounts ports.Accounts,
	meter ports.Meter, snapshots snapshot.Source,
) *Controller {
	return &Controller{
		clock: clk, client: kubeClient, catalog: known, instanceTypes: instanceTypes, pauses: pauses, ledger: ledger,
		breaker: breaker, accounts: accounts, meter: meter, snapshots: snapshots,
	}
}

// Register implements Karpenter's controller interface.
func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return m.Add(manager.RunnableFunc(func(context.Context) error { return c.meter.Watch(c.Read) }))
}

type labels = map[string]string

// Read returns every series. It leaves out those that cannot be read.
func (c *Controller) Read(ctx context.Context) []ports.Reading {
	all := c.readAccount()
	for _, read := range []func(context.Context) ([]ports.Reading, error){
		c.readNodeClasses, c.readNodeClaims, c.readUnavailablePlans, c.readSpending, c.readCostShares, c.readKeptNodes,
	} {
		readings, err := read(ctx)
		if err != nil {
			log.FromContext(ctx).Error(err, "failed reading gauges, some series are missing")
		}
		all = append(all, readings...)
	}
	return all
}

func oneIf(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

func (c *Controller) readAccount() []ports.Reading {
	account := c.catalog.Quota()
	readings := []ports.Reading{{Gauge: ports.TokenRefused, Value: oneIf(c.accounts.TokenRefused())}}
	if cents := account.CreditCents(); cents != nil {
		readings = append(readings, ports.Reading{Gauge: ports.Credit, Value: *cents / 100, Labels: labels{"currency": c.catalog.Currency()}})
	}
	for _, level := range account.Levels() {
		if !level.Inferred {
			limit := labels{"limit": string(level.Limit)}
			readings = append(readings,
				ports.Reading{Gauge: ports.QuotaLimit, Value: float64(level.Allowed), Labels: limit},
				ports.Reading{Gauge: ports.QuotaUsed, Value: float64(level.Used), Labels: limit})
		}
	}
	return readings
}

func (c *Controller) readNodeClasses(ctx context.Context) (readings []ports.Reading, _ error) {
	var classes v1alpha2.UpCloudNodeClassList
	if err := c.client.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing UpCloudNodeClasses: %w", err)
	}
	for i := range classes.Items {
		_, paused := c.pauses.Active(nodeclass.Version(&classes.Items[i]))
		readings = append(readings, ports.Reading{Gauge: ports.LaunchesPaused, Value: oneIf(paused), Labels: labels{"nodeclass": classes.Items[i].Name}})
	}
	return readings, nil
}

func (c *Controller) readNodeClaims(ctx context.Context) (readings []ports.Reading, _ error) {
	var claims karpv1.NodeClaimList
	if err := c.client.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	type series struct{ pool, plan, capacityType string }
	costs := map[series]pricing.Rate{}
	for i := range claims.Items {
		claim := &claims.Items[i]
		if rate := nodeclaim.Rate(claim); rate > 0 {
			costs[series{claim.Labels[karpv1.NodePoolLabelKey], claim.Labels[corev1.LabelInstanceTypeStable], claim.Labels[karpv1.CapacityTypeLabelKey]}] += rate
		}
		if claim.DeletionTimestamp != nil && kube.IsOurs(claim.Spec.NodeClassRef) {
			seconds := c.clock.Since(claim.DeletionTimestamp.Time).Seconds()
			readings = append(readings, ports.Reading{Gauge: ports.TerminatingSeconds, Value: seconds, Labels: labels{"nodeclaim": claim.Name}})
		}
	}
	readings = append(readings, c.readLaunching(claims.Items)...)
	for s, rate := range costs {
		readings = append(readings, ports.Reading{
			Gauge: ports.CostPerHour, Value: rate.PerHour(),
			Labels: labels{"nodepool": s.pool, "plan": s.plan, "capacity_type": s.capacityType, "currency": c.catalog.Currency()},
		})
	}
	return readings, nil
}

func (c *Controller) readLaunching(claims []karpv1.NodeClaim) (readings []ports.Reading) {
	for i := range claims {
		if claim := &claims[i]; claim.Status.ProviderID == "" && kube.IsOurs(claim.Spec.NodeClassRef) {
			readings = append(readings, ports.Reading{
				Gauge: ports.LaunchingSeconds, Value: c.clock.Since(claim.CreationTimestamp.Time).Seconds(),
				Labels: labels{"nodeclaim": claim.Name, "nodepool": claim.Labels[karpv1.NodePoolLabelKey]},
			})
		}
	}
	return readings
}

// readUnavailablePlans returns, with an error, the series of the NodePools that it could read.
func (c *Controller) readUnavailablePlans(ctx context.Context) (readings []ports.Reading, err error) {
	var pools karpv1.NodePoolList
	if err := c.client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodePools: %w", err)
	}
	reasons := map[string]backoff.Cause{}
	for i := range pools.Items {
		pool := &pools.Items[i]
		if !kube.IsOurs(pool.Spec.Template.Spec.NodeClassRef) {
			continue
		}
		set, setErr := c.instanceTypes.ForNodePool(ctx, pool)
		if setErr != nil {
			err = errors.Join(err, fmt.Errorf("NodePool %s: %w", pool.Name, setErr))
			continue
		}
		availability := c.instanceTypes.AvailabilityIn(ctx, pool, set)
		for _, entry := range set.Entries {
			if entry.Allowed && !availability.Has(&entry.Offer) {
				reasons[entry.Plan.Name] = availability.Obstacle(&entry.Offer).Reason
			}
		}
	}
	for plan, reason := range reasons {
		readings = append(readings, ports.Reading{Gauge: ports.PlanUnavailable, Value: 1, Labels: labels{"plan": plan, "reason": string(reason)}})
	}
	return readings, err
}

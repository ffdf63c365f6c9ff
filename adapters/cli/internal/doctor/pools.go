package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/connection"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/preview"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/simulation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodepool"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
)

// objects holds the Kubernetes objects that affect a launch.
type objects struct {
	pools   []*karpv1.NodePool
	classes v1alpha2.UpCloudNodeClassList
	daemons appsv1.DaemonSetList
	// usable holds the NodeClasses that passed their checks, each with its template resolved.
	usable map[string]*v1alpha2.UpCloudNodeClass
	// offered holds what each of them offers.
	offered map[string]nodepool.Catalog
	// spending holds the limit and the pauses of the running controller.
	spending spending.Stored
}

func (c *checker) readObjects(ctx context.Context) (*objects, error) {
	pools, poolsErr := kube.ListNodePools(ctx, c.Cluster)
	in := &objects{pools: pools, usable: map[string]*v1alpha2.UpCloudNodeClass{}, offered: map[string]nodepool.Catalog{}}
	var err error
	in.spending, err = c.Cluster.Spending(ctx)
	if err != nil {
		c.Skip("spend limit", err.Error(), "")
	}
	classesErr := c.Cluster.List(ctx, &in.classes)
	daemonsErr := c.Cluster.List(ctx, &in.daemons)
	return in, errors.Join(poolsErr, classesErr, daemonsErr)
}

// simulate returns a cluster with the usable NodeClasses, and with what decides the DaemonSets of a new node.
func (c *checker) simulate(ctx context.Context, in *objects) (*simulation.Cluster, error) {
	all, err := c.Cluster.Read(ctx, &corev1.LimitRangeList{})
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, err
	}
	all = connection.Append(all, lo.Values(in.usable))
	all = connection.Append(all, lo.ToSlicePtr(in.daemons.Items))
	all = connection.Append(all, in.pools)
	return simulation.NewOffline(ctx, c.Catalog, in.spending, all)
}

func (c *checker) checkPools(ctx context.Context) {
	in, err := c.readObjects(ctx)
	if err != nil {
		c.Skip("pools", err.Error(), "")
		return
	}
	c.checkClasses(ctx, in)
	if len(in.pools) == 0 {
		c.Warn("pools", "there is no NodePool, so no node is launched", "apply deploy/examples/general.yaml, or set nodePool.enabled in the chart")
	}
	simulator, err := c.simulate(ctx, in)
	if err != nil {
		c.Skip("pools", err.Error(), "")
		return
	}
	wantsGPUs := false
	for _, pool := range in.pools {
		listings := c.checkPool(ctx, in, simulator, pool)
		wantsGPUs = wantsGPUs || slices.ContainsFunc(listings, func(l simulation.Listing) bool { return l.Plan.HasGPU() })
	}
	warnings, err := nodeclass.LimitWarnings(ctx, c.Cluster, c.Catalog.Quota().Levels())
	if err != nil {
		c.Skip("limits", err.Error(), "")
	}
	c.Add(advice.Warning, "limits", warnings...)
	for _, level := range nodepool.SpendLevels(in.spending.Ledger, in.pools) {
		limit := level.Limit.Format(c.Catalog.Currency())
		c.Pass("spend limit", "%s is %s, and %s is in use", level.Name(), limit, pricing.Hourly(level.Used.PerHour()))
	}
	switch {
	case !wantsGPUs:
	case slices.ContainsFunc(in.daemons.Items, isDevicePlugin):
		c.Pass("GPU plugin", "a DaemonSet runs NVIDIA's device plugin")
	default:
		c.Fail("GPU plugin", "a NodePool asks for GPU plans, but no DaemonSet runs NVIDIA's device plugin, so their nodes would report no GPU", "install the plugin")
	}
}

func isDevicePlugin(daemon appsv1.DaemonSet) bool {
	namesPlugin := func(text string) bool {
		return strings.Contains(text, "device-plugin") && strings.Contains(text, "nvidia")
	}
	runsPlugin := func(container corev1.Container) bool { return namesPlugin(container.Image) }
	return namesPlugin(daemon.Name) || slices.ContainsFunc(daemon.Spec.Template.Spec.Containers, runsPlugin)
}

// checkClasses repeats the controller's checks. It also reports a pause, which only the controller can detect.
func (c *checker) checkClasses(ctx context.Context, in *objects) {
	for i := range in.classes.Items {
		class := &in.classes.Items[i]
		check := "class " + class.Name
		spec, invalid := nodeclass.ParseAll(class.Spec)
		report := c.Resolver.Resolve(ctx, spec, domain.Resolved{Template: nodeclass.Resolved(class.Status).Template})
		failure := cmp.Or(report.Network, report.Template, report.ServerGroup, report.Plans)
		switch allowed := class.StatusConditions().Get(v1alpha2.ConditionLaunchesAllowed); {
		case len(invalid) > 0:
			c.Add(advice.Failed, check, invalid...)
		case failure != nil:
			c.Add(advice.Failed, check, failure.Problem)
		case allowed.IsFalse():
			c.Fail(check, allowed.Message, "remove that cause, then wait for the pause to end or edit UpCloudNodeClass "+class.Name)
		default:
			c.Pass(check, "it offers %d plans", report.PlanCount)
			nodeclass.SetResolved(&class.Status, report.Resolved)
			in.usable[class.Name] = class
			in.offered[class.Name] = nodepool.Catalog{Offers: report.Offers, Zone: report.Cluster.Zone}
		}
		for _, warning := range report.Warnings {
			if warning.Check != readiness.APICheck { // checkDefaultClass has reported those.
				c.Add(advice.Warning, check, warning.Problem)
			}
		}
		c.Add(advice.Warning, check, nodeclass.IgnoredFields(class.Spec)...)
		c.Add(advice.Warning, check, nodepool.ClassWarnings(class)...)
	}
}

// checkPool returns nothing for a NodePool that cannot be used at all.
func (c *checker) checkPool(ctx context.Context, in *objects, simulator *simulation.Cluster, pool *karpv1.NodePool) []simulation.Listing {
	check := "pool " + pool.Name
	className := pool.Spec.Template.Spec.NodeClassRef.Name
	if err := pool.RuntimeValidate(ctx); err != nil {
		c.Fail(check, err.Error(), "correct it, with the help of `karpenter-upcloud validate`")
		return nil
	}
	if in.usable[className] == nil {
		c.Fail(check, "UpCloudNodeClass "+className+" does not exist, or cannot launch nodes", "create it, or fix it")
		return nil
	}
	listings, _ := simulator.Listings(ctx, pool) // The NodeClass has passed, so plans and prices are known.
	switch i := slices.IndexFunc(listings, func(l simulation.Listing) bool { return l.Obstacle.Reason == "" }); {
	case len(listings) == 0:
		c.Fail(check, "no plan meets its requirements", "run `karpenter-upcloud validate` on it")
	case i < 0:
		c.Fail(check, "none of its plans is available: "+listings[0].Obstacle.Message, "raise the quota, or allow more plans")
	default:
		c.Pass(check, "%d plans, starting with %s", len(listings), listings[i].Plan.Name)
		c.checkPoolSpending(in, pool, listings[i].Offer)
	}
	spec, _ := nodeclass.Parse(in.usable[className].Spec)
	c.Add(advice.Warning, check, nodeclass.MissingFromNodePool(spec, pool)...)
	c.Add(advice.Warning, check, nodepool.Warnings(pool, in.offered[className])...)
	return listings
}

// checkPoolSpending reports a NodePool that is paused, or that a spend limit leaves no room for its cheapest plan.
func (c *checker) checkPoolSpending(in *objects, pool *karpv1.NodePool, cheapest offer.Offer) {
	check := "pool " + pool.Name
	if pause := in.spending.Breaker.PauseIn(pool.Name); pause.Reason != "" {
		c.Fail(check, pause.Message, pause.Fix())
	}
	limits, err := nodepool.SpendLimits(pool, in.spending.Ledger.ClusterLimit())
	if err != nil {
		c.Add(advice.Failed, check, advice.Of(err))
		return
	}
	shortfall, lacking := in.spending.Ledger.Levels(limits).Lacks(cheapest.Quote.Total())
	if !lacking {
		return
	}
	detail := "its cheapest plan, " + offer.OverSpendLimit(&cheapest, shortfall, c.Catalog.Currency()).Message
	if shortfall.Needed > shortfall.Limit {
		c.Fail(check, detail, "raise "+shortfall.Name())
	} else {
		c.Warn(check, detail, "wait, or raise "+shortfall.Name())
	}
}

// checkOptIn reports nothing unless rebalancing older nodes would save something.
func (c *checker) checkOptIn(ctx context.Context) {
	optIn, err := preview.FindOptIn(ctx, c.Config.Config)
	if err != nil {
		c.Skip("rebalancing", err.Error(), "")
	} else if optIn != nil {
		c.Warn("rebalancing", optIn.Saving(), "run `"+optIn.Command()+"`; the value false ends this warning and all rebalancing")
	}
}

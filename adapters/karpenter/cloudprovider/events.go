package cloudprovider

import (
	"cmp"
	"fmt"
	"slices"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// serverLaunched says which plan was launched, at what price, and why that one.
func serverLaunched(claim *karpv1.NodeClaim, request launch.Request, result launch.Result, launched offer.Offer) events.Event {
	if result.Found {
		return kube.Normal(claim, "ServerAdopted", fmt.Sprintf("Found server %s (%s) from an earlier create request, so no other was created", result.Server.ID, launched.Plan.Name))
	}
	currency := request.Currency
	why := cmp.Or(claim.Annotations[v1alpha2.AnnotationExpectedPods], whyChosen(launched, request.Offers, currency))
	message := fmt.Sprintf("%s at %s (%s): %s", launched.Plan.Name, launched.Quote.Total().Format(currency), priceParts(launched), why)
	if slices.ContainsFunc(request.Offers, func(c offer.Offer) bool { return c.Price != c.Quote.Total() }) {
		message += "; a NodeOverlay's prices set the order"
	}
	if packing := claim.Annotations[v1alpha2.AnnotationPacking]; packing != "" {
		message += "; " + packing
	}
	return kube.Normal(claim, "PlanChosen", message)
}

func whyChosen(launched offer.Offer, candidates []offer.Offer, currency string) string {
	if len(candidates) == 1 {
		return "the cheapest that fits, and the only one that the NodeClaim allows"
	}
	cheapest := fmt.Sprintf("the cheapest available of %d plans that fit", len(candidates))
	position := slices.IndexFunc(candidates, func(c offer.Offer) bool { return c.Plan.Name == launched.Plan.Name })
	if position < 0 || position == len(candidates)-1 {
		return cheapest
	}
	next := candidates[position+1]
	if next.Price < candidates[position].Price {
		return "the UpCloudNodeClass's preferred plan"
	}
	return fmt.Sprintf("%s; next is %s at %s", cheapest, next.Plan.Name, next.Quote.Total().Format(currency))
}

func priceParts(o offer.Offer) string {
	if o.Plan.IsBundle() {
		return fmt.Sprintf("%d GB disk and address included", o.Disk.SizeGB)
	}
	parts := fmt.Sprintf("plan %s, %d GB %s disk %s", pricing.Hourly(o.Quote.Plan.PerHour()), o.Disk.SizeGB, o.Disk.Tier, pricing.Hourly(o.Quote.Disk.PerHour()))
	if o.Quote.Address > 0 {
		parts += ", public address " + pricing.Hourly(o.Quote.Address.PerHour())
	}
	return parts
}

func spendLimitExceeded(claim *karpv1.NodeClaim, shortfall spend.Shortfall, currency string) events.Event {
	return kube.Normal(claim, "SpendLimitExceeded", fmt.Sprintf(
		"The server %s; it is launched as the one replacement that may exceed the limit, because it costs no more than what it replaces", shortfall.Describe(currency)))
}

func createRejected(claim *karpv1.NodeClaim, rejection launchpolicy.Rejection) events.Event {
	return kube.Warning(claim, string(fault.KindOf(rejection.Err)), fmt.Sprintf("Creating a %s server failed: %v", rejection.Plan, rejection.Err))
}

func outcomeUnknown(claim *karpv1.NodeClaim, err error) events.Event {
	return kube.Warning(claim, string(fault.Outage), fmt.Sprintf("UpCloud gave no usable answer, so NodeClaim %s waits to see whether it has a server: %v", claim.Name, err))
}

func diskLeftBehind(claim *karpv1.NodeClaim, err *fleet.LeftBehindError) events.Event {
	return kube.Warning(claim, "DiskLeftBehind", err.Error())
}

func teardownWaits(claim *karpv1.NodeClaim, err error) events.Event {
	return kube.Normal(claim, string(fault.WrongState), "Waiting to "+err.Error())
}

func teardownFailed(claim *karpv1.NodeClaim, err error) events.Event {
	return kube.Warning(claim, "TeardownFailed", "Removing the server failed and it is still billed, will retry: "+err.Error())
}

package cloudprovider

import (
	"context"
	"strings"
	"time"

	"k8s.io/utils/clock"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// placeholderPrefix begins a server ID that exists only in core's memory.
const placeholderPrefix = "stalled-"

// Placeholders gives core's state a placeholder for each NodeClaim whose launch takes long or has failed. Nothing is stored.
func Placeholders(clk clock.PassiveClock, instanceTypes *instancetype.Provider) core.Placeholder {
	return func(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, time.Duration, error) {
		if wait := launchpolicy.UntilStalled(claim.CreationTimestamp.Time, LastFailure(claim) != "", clk.Now()); wait > 0 {
			return nil, wait, nil
		}
		resolved, err := instanceTypes.ForNodeClaim(ctx, claim)
		if err != nil {
			return nil, 0, err
		}
		placeholder, err := LaunchSpec{Resolved: resolved, Claim: claim}.Placeholder()
		return placeholder, 0, err
	}
}

// LastFailure is why the last call to Create failed, or "" if none has.
func LastFailure(claim *karpv1.NodeClaim) string {
	if launched := nodeclaim.Condition(claim, karpv1.ConditionTypeLaunched); launched != nil && launched.IsUnknown() && launched.Reason != "AwaitingReconciliation" {
		return launched.Message
	}
	return ""
}

// Placeholder returns a copy of a NodeClaim that has no server yet, as if it had its cheapest plan.
// The copy counts against the NodePool's limits, and has room for its own pods only.
func (s LaunchSpec) Placeholder() (*karpv1.NodeClaim, error) {
	offers, err := s.offers()
	if err != nil {
		return nil, err
	}
	id := server.ID(placeholderPrefix + string(s.Claim.UID))
	placeholder := s.Claim.DeepCopy()
	if len(offers) > 0 {
		launched, err := s.Launched(launch.Result{Server: server.Server{ID: id}}, offers[0])
		if err != nil {
			return nil, err
		}
		lifecycle.PopulateNodeClaimDetails(placeholder, launched)
	}
	placeholder.Status.ProviderID = id.ProviderID()
	placeholder.Status.Allocatable = placeholder.Spec.Resources.Requests
	return placeholder, nil
}

// IsPlaceholder reports whether this is the provider ID of a placeholder.
func IsPlaceholder(providerID string) bool {
	return strings.HasPrefix(providerID, server.ProviderIDPrefix+placeholderPrefix)
}

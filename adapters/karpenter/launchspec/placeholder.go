package launchspec

import (
	"strings"
	"time"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	// stalledAfter is longer than UpCloud's usual 8 to 17 s for a create request.
	stalledAfter = 20 * time.Second
	// placeholderPrefix begins a server ID that exists only in core's memory.
	placeholderPrefix = "stalled-"
)

// UntilStalled is how much longer a NodeClaim that has no server counts as launching normally. It is 0 once a launch has failed.
func UntilStalled(claim *karpv1.NodeClaim, now time.Time) time.Duration {
	if LastFailure(claim) != "" {
		return 0
	}
	return max(0, claim.CreationTimestamp.Add(stalledAfter).Sub(now))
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
func (s Spec) Placeholder() (*karpv1.NodeClaim, error) {
	request, err := s.Request()
	if err != nil {
		return nil, err
	}
	id := server.ID(placeholderPrefix + string(s.Claim.UID))
	placeholder := s.Claim.DeepCopy()
	if len(request.Candidates) > 0 {
		launched, err := s.Launched(launch.Result{Server: server.Server{ID: id}}, request.Candidates[0].Offer)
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

package launchspec

import (
	"fmt"
	"slices"

	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Simulate is a launch without the create request. It gives the NodeClaim, which must have a name, what a launch would.
func (s Spec) Simulate(availability offer.Availability) (offer.Offer, error) {
	request, err := s.Request()
	if err != nil {
		return offer.Offer{}, err
	}
	first := slices.IndexFunc(request.Candidates, func(c launch.Candidate) bool { return availability.Has(&c.Offer) })
	if first < 0 {
		return offer.Offer{}, fmt.Errorf("NodePool %s allows no plan that is available", s.Pool.Name)
	}
	chosen := request.Candidates[first].Offer
	launched, err := s.Launched(launch.Result{Server: server.Server{ID: server.ID(s.Claim.Name)}}, chosen)
	if err != nil {
		return offer.Offer{}, err
	}
	lifecycle.PopulateNodeClaimDetails(s.Claim, launched)
	return chosen, nil
}

package cloudprovider

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Launched is what core copies to the NodeClaim. Until the Node registers, core plans
// with these labels and resources, and launches another node if any is missing.
func (s LaunchSpec) Launched(result launch.Result, launched offer.Offer) (*karpv1.NodeClaim, error) {
	it, err := s.WithOverlays(instancetype.New(launched, s.Set.Zone()))
	if err != nil {
		return nil, err
	}
	claim := &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:        s.Claim.Name,
			Labels:      s.nodeLabels(launched.Plan),
			Annotations: Annotations(result.Server, result.RootDisk, launched, result.Attempt.Hash),
		},
		Status: karpv1.NodeClaimStatus{
			ProviderID:  result.Server.ID.ProviderID(),
			ImageID:     string(result.Attempt.Template),
			Capacity:    it.Capacity.DeepCopy(),
			Allocatable: it.Allocatable().DeepCopy(),
		},
	}
	claim.Annotations[v1alpha2.AnnotationRebalanceable] = "true"
	populated := lifecycle.PopulateNodeClaimDetails(s.Claim.DeepCopy(), claim)
	if hashes, isCurrent := FieldHashes(s.Resolved, populated); isCurrent {
		claim.Annotations[v1alpha2.AnnotationFieldHashes] = hashes
	}
	return claim, nil
}

// Annotations is what a NodeClaim stores about its server.
func Annotations(s server.Server, root server.Disk, launched offer.Offer, hash string) map[string]string {
	annotations := map[string]string{
		v1alpha2.AnnotationCentsPerHour: launched.Quote.Total().Cents(),
		v1alpha2.AnnotationRootDisk:     string(root.ID),
		v1alpha2.AnnotationRootDiskSize: strconv.Itoa(root.SizeGB),
		v1alpha2.AnnotationServerLabels: nodeclaim.EncodeServerLabels(s.Labels.Custom()),
		v1alpha2.AnnotationHash:         hash,
		v1alpha2.AnnotationHashVersion:  drift.HashVersion,
	}
	if !s.Created.IsZero() {
		annotations[v1alpha2.AnnotationPaidFrom] = s.Created.UTC().Format(time.RFC3339)
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	return annotations
}

// Simulate is a launch without the create request. It gives the NodeClaim, which must have a name, what a launch would.
func (s LaunchSpec) Simulate(availability offer.Availability) (offer.Offer, error) {
	offers, err := s.offers()
	if err != nil {
		return offer.Offer{}, err
	}
	first := slices.IndexFunc(offers, func(o offer.Offer) bool { return availability.Has(&o) })
	if first < 0 {
		return offer.Offer{}, fmt.Errorf("NodePool %s allows no plan that is available", s.Pool.Name)
	}
	chosen := offers[first]
	launched, err := s.Launched(launch.Result{Server: server.Server{ID: server.ID(s.Claim.Name)}}, chosen)
	if err != nil {
		return offer.Offer{}, err
	}
	lifecycle.PopulateNodeClaimDetails(s.Claim, launched)
	return chosen, nil
}

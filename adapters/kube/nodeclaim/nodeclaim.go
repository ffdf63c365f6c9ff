// Package nodeclaim keeps the provider's records on NodeClaims.
package nodeclaim

import (
	"encoding/json"

	"github.com/awslabs/operatorpkg/status"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Identity is the claim as the domain knows it.
func Identity(claim *karpv1.NodeClaim) server.Claim {
	return server.Claim{Name: claim.Name, UID: string(claim.UID), Pool: claim.Labels[karpv1.NodePoolLabelKey]}
}

// Member is the claim with its server and root disk. It fails for a claim that has not launched.
func Member(claim *karpv1.NodeClaim) (server.Member, error) {
	id, err := server.ParseProviderID(claim.Status.ProviderID)
	member := server.Member{Claim: Identity(claim), Server: id}
	if disk := claim.Annotations[v1alpha2.AnnotationRootDisk]; server.IsUUID(disk) {
		member.RootDisk = server.DiskID(disk)
	}
	return member, err
}

// Rate is what the claim's server cost when it was bought. It is 0 for a claim with no server.
func Rate(claim *karpv1.NodeClaim) pricing.Rate {
	rate, _ := pricing.ParseCents(claim.Annotations[v1alpha2.AnnotationCentsPerHour], 1)
	return rate
}

// EncodeServerLabels is the value of v1alpha2.AnnotationServerLabels.
func EncodeServerLabels(labels server.Labels) string {
	if len(labels) == 0 {
		return "{}"
	}
	encoded, _ := json.Marshal(labels) //nolint:errchkjson // A map of strings cannot fail.
	return string(encoded)
}

// Registered reports whether the claim's node has joined.
func Registered(claim *karpv1.NodeClaim) bool {
	return Condition(claim, karpv1.ConditionTypeRegistered).IsTrue()
}

// Condition returns one of the claim's conditions, or nil. Unlike core's own
// accessor it does not write to the claim, which may be the cache's copy.
func Condition(claim *karpv1.NodeClaim, conditionType string) *status.Condition {
	return claim.StatusConditions(status.WithObservedOnly()).Get(conditionType)
}

// Requester is the user as whom the claim's kubelet asks for its certificate, or "" before any launch.
func Requester(claim *karpv1.NodeClaim) string {
	switch attempt, _ := Attempt(claim); {
	case attempt.Began.IsZero():
		return ""
	case attempt.TokenID != "":
		return "system:bootstrap:" + attempt.TokenID
	}
	return "system:node:" + Identity(claim).Hostname()
}

// Where wakes a controller only for the claims that match. A claim changes about ten times as its node starts.
func Where(match func(*karpv1.NodeClaim) bool) builder.Predicates {
	return builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
		claim, ok := object.(*karpv1.NodeClaim)
		return ok && match(claim)
	}))
}

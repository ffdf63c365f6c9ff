// Package nodeclaim reads and writes what the provider stores on a NodeClaim.
package nodeclaim

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/pricing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Interrupted is the event reason, and the value of v1alpha2.AnnotationRemovedFor, for a server that was stopped or deleted from outside.
const Interrupted = "Interrupted"

// Identity returns the NodeClaim's name, UID and NodePool as a domain value.
func Identity(claim *karpv1.NodeClaim) server.Claim {
	return server.Claim{Name: claim.Name, UID: string(claim.UID), Pool: claim.Labels[karpv1.NodePoolLabelKey]}
}

// Member is the NodeClaim with its server and root disk. It fails for a NodeClaim that has not launched.
func Member(claim *karpv1.NodeClaim) (server.Member, error) {
	id, err := server.ParseProviderID(claim.Status.ProviderID)
	member := server.Member{Claim: Identity(claim), Server: id}
	if disk := claim.Annotations[v1alpha2.AnnotationRootDisk]; server.IsUUID(disk) {
		member.RootDisk = server.DiskID(disk)
	}
	return member, err
}

// Servers returns the IDs of the NodeClaims that have a server, sorted.
func Servers(claims []*karpv1.NodeClaim) (ids []server.ID) {
	for _, claim := range claims {
		if id, err := server.ParseProviderID(claim.Status.ProviderID); err == nil {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Running is Member for controllers. It reports false unless the NodeClaim is ours, has a server and is not being deleted.
func Running(claim *karpv1.NodeClaim) (server.Member, bool) {
	member, err := Member(claim)
	return member, err == nil && kube.IsOurs(claim.Spec.NodeClassRef) && claim.DeletionTimestamp.IsZero()
}

// Rate is the price of the NodeClaim's server at launch. It is 0 for a NodeClaim with no server.
func Rate(claim *karpv1.NodeClaim) pricing.Rate {
	rate, _ := pricing.ParseCents(claim.Annotations[v1alpha2.AnnotationCentsPerHour], 1)
	return rate
}

// ServerLabels returns the serverLabels that were last applied. A malformed annotation counts as none.
func ServerLabels(claim *karpv1.NodeClaim) server.Labels {
	applied := server.Labels{}
	_ = json.Unmarshal([]byte(claim.Annotations[v1alpha2.AnnotationServerLabels]), &applied)
	return applied
}

// EncodeServerLabels is the value of v1alpha2.AnnotationServerLabels.
func EncodeServerLabels(labels server.Labels) string {
	if len(labels) == 0 {
		return "{}"
	}
	encoded, _ := json.Marshal(labels) //nolint:errchkjson // A map of strings cannot fail.
	return string(encoded)
}

// annotateJSON stores a value as JSON. It leaves the given NodeClaim as it is.
func annotateJSON(ctx context.Context, writer client.Writer, claim *karpv1.NodeClaim, annotation string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return kube.Annotate(ctx, writer, claim.DeepCopy(), annotation, string(text))
}

// StartSpan is the root span of the trace from a NodeClaim to a usable node.
func StartSpan(claim *karpv1.NodeClaim) ports.RootSpan {
	return ports.RootSpan{Name: "start node", Claim: Identity(claim)}
}

// RemovalSpan is the root span of the trace of a NodeClaim's teardown.
func RemovalSpan(claim *karpv1.NodeClaim) ports.RootSpan {
	return ports.RootSpan{Name: "remove node", Claim: Identity(claim)}
}

// IsFromAnotherProvider recognizes the hash versions that the upcloud-tools provider has written.
func IsFromAnotherProvider(claim *karpv1.NodeClaim) bool {
	return slices.Contains([]string{"", "v2"}, claim.Annotations[v1alpha2.AnnotationHashVersion])
}

// WasDriftedBeforeTakeover reports whether the provider that launched the NodeClaim had marked it as drifted. It then stays drifted.
func WasDriftedBeforeTakeover(claim *karpv1.NodeClaim) bool {
	drifted := Condition(claim, karpv1.ConditionTypeDrifted)
	return IsFromAnotherProvider(claim) && drifted.IsTrue() && drifted.Reason == string(drift.ClassChanged)
}

// Condition returns one of the NodeClaim's conditions, or nil. Unlike core's own
// accessor it does not write to the NodeClaim, which may be the cache's copy.
func Condition(claim *karpv1.NodeClaim, conditionType string) *status.Condition {
	return claim.StatusConditions(status.WithObservedOnly()).Get(conditionType)
}

// TrueSince is when a condition became true. It is zero if the condition is not true.
func TrueSince(claim *karpv1.NodeClaim, conditionType string) time.Time {
	if condition := Condition(claim, conditionType); condition.IsTrue() {
		return condition.LastTransitionTime.Time
	}
	return time.Time{}
}

// Registered reports whether the NodeClaim's node has joined.
func Registered(claim *karpv1.NodeClaim) bool {
	return Condition(claim, karpv1.ConditionTypeRegistered).IsTrue()
}

// Initialized reports whether the NodeClaim's node is usable.
func Initialized(claim *karpv1.NodeClaim) bool {
	return Condition(claim, karpv1.ConditionTypeInitialized).IsTrue()
}

// BootTime is how long the node took to become usable. It is not known after a reboot, when the node has been initialized again.
func BootTime(claim *karpv1.NodeClaim) (_ time.Duration, known bool) {
	initialized := TrueSince(claim, karpv1.ConditionTypeInitialized)
	return initialized.Sub(claim.CreationTimestamp.Time), !initialized.IsZero() && Condition(claim, karpv1.ConditionTypeRebooting) == nil
}

package nodeclaim

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/samber/lo"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Replaces returns the servers that the NodeClaim is launched in place of.
func Replaces(claim *karpv1.NodeClaim) (ids []server.ID) {
	for id := range strings.SplitSeq(claim.Annotations[v1alpha2.AnnotationReplaces], ",") {
		if server.IsUUID(id) {
			ids = append(ids, server.ID(id))
		}
	}
	return ids
}

// EncodeReplaces is the inverse of Replaces.
func EncodeReplaces(ids []server.ID) string {
	return strings.Join(lo.Map(ids, func(id server.ID, _ int) string { return string(id) }), ",")
}

// LaterStepNames takes a replacement's annotations. It names the NodeClaims whose pods the replacement also has room for.
func LaterStepNames(annotations map[string]string) []string {
	return lo.Compact(strings.Split(annotations[v1alpha2.AnnotationLaterSteps], ","))
}

// LaterSteps returns those of them that still exist.
func LaterSteps(ctx context.Context, reader client.Reader, annotations map[string]string) []*karpv1.NodeClaim {
	return lo.FilterMap(LaterStepNames(annotations), func(name string, _ int) (*karpv1.NodeClaim, bool) {
		claim := &karpv1.NodeClaim{}
		return claim, reader.Get(ctx, client.ObjectKey{Name: name}, claim) == nil
	})
}

// Command is what a new leader needs to finish the disruption command that launched a NodeClaim. Its JSON is a stored format.
type Command struct {
	Replacements      int    `json:"replacements"`
	ConsolidationType string `json:"consolidationType,omitempty"`
}

// Encode returns the value of v1alpha2.AnnotationCommand.
func (c Command) Encode() string {
	text, _ := json.Marshal(c) //nolint:errchkjson // A number and a string always encode.
	return string(text)
}

// CommandOf returns the zero value if the annotation is missing or damaged.
func CommandOf(claim *karpv1.NodeClaim) (command Command) {
	if err := json.Unmarshal([]byte(claim.Annotations[v1alpha2.AnnotationCommand]), &command); err != nil {
		return Command{}
	}
	return command
}

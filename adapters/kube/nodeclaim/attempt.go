package nodeclaim

import (
	"cmp"
	"encoding/json"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

// Attempt returns the launch attempt that is recorded on a NodeClaim, or the zero value.
func Attempt(claim *karpv1.NodeClaim) (server.Attempt, error) {
	text, ok := claim.Annotations[v1alpha2.AnnotationLaunchAttempt]
	if !ok {
		return server.Attempt{}, nil
	}
	var stored server.Attempt
	if err := json.Unmarshal([]byte(text), &stored); err != nil {
		return server.Attempt{}, fmt.Errorf("annotation %s is malformed; delete the NodeClaim (%w)", v1alpha2.AnnotationLaunchAttempt, err)
	}
	return stored, nil
}

// EncodeAttempt is the value of v1alpha2.AnnotationLaunchAttempt. It is empty for the zero value.
func EncodeAttempt(attempt server.Attempt) string {
	if attempt.Began.IsZero() {
		return ""
	}
	attempt.Began = attempt.Began.UTC()
	encoded, _ := json.Marshal(attempt) //nolint:errchkjson // Only a year past 9999 could fail.
	return string(encoded)
}

// OrdinaryTemplate is the template that the NodeClass had for plans without a GPU when the node was launched or taken over.
func OrdinaryTemplate(claim *karpv1.NodeClaim) cluster.TemplateID {
	attempt, _ := Attempt(claim)
	return cmp.Or(attempt.InPlaceOf, cluster.TemplateID(cmp.Or(claim.Status.ImageID, claim.Annotations[v1alpha2.AnnotationAdoptedTemplate])))
}

// Requester is the user as whom the NodeClaim's kubelet requests its certificate. It is empty before any launch.
func Requester(claim *karpv1.NodeClaim) string {
	switch attempt, _ := Attempt(claim); {
	case attempt.Began.IsZero():
		return ""
	case attempt.TokenID != "":
		return "system:bootstrap:" + attempt.TokenID
	}
	return "system:node:" + Identity(claim).Hostname()
}

// Approval is the message with which we approve the certificate request of the NodeClaim's node.
func Approval(claim *karpv1.NodeClaim) string { return "Matches NodeClaim " + claim.Name }

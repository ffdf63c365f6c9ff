package nodeclaim

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
)

// Firewall returns the stored progress. A malformed annotation counts as none: the steps are then repeated, and nothing is turned off.
func Firewall(claim *karpv1.NodeClaim) firewall.Progress {
	var stored firewall.Progress
	if json.Unmarshal([]byte(claim.Annotations[v1alpha2.AnnotationFirewall]), &stored) != nil {
		return firewall.Progress{}
	}
	return stored
}

// SetFirewall is the inverse of Firewall.
func SetFirewall(claim *karpv1.NodeClaim, progress firewall.Progress) {
	if !progress.Began {
		delete(claim.Annotations, v1alpha2.AnnotationFirewall)
		return
	}
	progress.ChangedAt = progress.ChangedAt.UTC()
	encoded, _ := json.Marshal(progress) //nolint:errchkjson // Only a year past 9999 could fail.
	metav1.SetMetaDataAnnotation(&claim.ObjectMeta, v1alpha2.AnnotationFirewall, string(encoded))
}

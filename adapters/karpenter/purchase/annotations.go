// Package purchase records why each server is bought, and later judges whether the purchase was wasted.
package purchase

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// WorkloadOf identifies pods that replace each other. A change to their requests, selector or tolerations makes a new workload.
// The result is stored, so the way that it is computed never changes.
func WorkloadOf(pod *corev1.Pod) string {
	text := fmt.Append(nil, reservation.ShapeOf(pod), pod.Spec.NodeSelector)
	for _, toleration := range pod.Spec.Tolerations {
		// We add the first kind, and core's scheduler adds the second to its copy.
		if toleration.Key != v1alpha2.ReservationKey && toleration.Effect != corev1.TaintEffectPreferNoSchedule {
			text = fmt.Append(text, " ", toleration.Key, "=", toleration.Value)
		}
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:5])
}

func workloadsOf(pods []*corev1.Pod) []string {
	keys := sets.New[string]()
	for _, pod := range pods {
		if !core.IsVirtualPod(pod) {
			keys.Insert(WorkloadOf(pod))
		}
	}
	return sets.List(keys)
}

// Of reports false for a NodeClaim that was not bought for pods, or whose annotation is damaged.
func Of(claim *karpv1.NodeClaim) (purchase waste.Purchase, found bool) {
	text, found := claim.Annotations[v1alpha2.AnnotationPurchase]
	if !found {
		return waste.Purchase{}, false
	}
	err := json.Unmarshal([]byte(text), &purchase)
	return purchase, err == nil
}

// Replaces returns the servers that the NodeClaim is launched in place of.
func Replaces(claim *karpv1.NodeClaim) (ids []server.ID) {
	for id := range strings.SplitSeq(claim.Annotations[v1alpha2.AnnotationReplaces], ",") {
		if server.IsUUID(id) {
			ids = append(ids, server.ID(id))
		}
	}
	return ids
}

// SetReplaces is the inverse of Replaces.
func SetReplaces(claim *corescheduling.NodeClaim, ids []server.ID) {
	texts := lo.Map(ids, func(id server.ID, _ int) string { return string(id) })
	core.Annotate(claim, v1alpha2.AnnotationReplaces, strings.Join(texts, ","))
}

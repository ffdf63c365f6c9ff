// Package purchase records why each server is bought, and later judges whether the purchase was wasted.
package purchase

import (
	"encoding/json"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

// Of reports false for a NodeClaim whose annotation is missing or damaged.
func Of(claim *karpv1.NodeClaim) (purchase waste.Purchase, found bool) {
	text, found := claim.Annotations[v1alpha2.AnnotationPurchase]
	if !found {
		return waste.Purchase{}, false
	}
	err := json.Unmarshal([]byte(text), &purchase)
	return purchase, err == nil
}

// OfStatic returns the annotation for a NodeClaim that core has created for a static NodePool.
func OfStatic(claim *karpv1.NodeClaim, pool *karpv1.NodePool, class *v1alpha2.UpCloudNodeClass) string {
	return encode(waste.Purchase{Batch: claim.CreationTimestamp.UTC(), Pool: pool.Name, Version: versionOf(pool, class)})
}

func encode(purchase waste.Purchase) string {
	text, _ := json.Marshal(purchase) //nolint:errchkjson // Only a year beyond 9999 fails.
	return string(text)
}

// versionOf changes when the NodePool or its NodeClass is edited. The NodeClass may be nil.
func versionOf(pool *karpv1.NodePool, class *v1alpha2.UpCloudNodeClass) string {
	describe := func(object client.Object) string {
		return fmt.Sprintf("%.8s/%d", object.GetUID(), object.GetGeneration())
	}
	if class == nil {
		return describe(pool) + " "
	}
	return describe(pool) + " " + describe(class)
}

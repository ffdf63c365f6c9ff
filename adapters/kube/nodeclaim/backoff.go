package nodeclaim

import (
	"context"
	"encoding/json"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/rebalance"
)

// BackOff reads one of the annotations that hold a back-off. A missing or damaged one counts as none.
func BackOff(claim *karpv1.NodeClaim, annotation string) (backOff rebalance.BackOff) {
	_ = json.Unmarshal([]byte(claim.Annotations[annotation]), &backOff)
	return backOff
}

// EncodeBackOff returns the value of such an annotation.
func EncodeBackOff(backOff rebalance.BackOff) string {
	backOff.Until = backOff.Until.UTC().Truncate(time.Second)
	text, _ := json.Marshal(backOff) //nolint:errchkjson // The time is within a few days of now.
	return string(text)
}

// StoreBackOff leaves the given NodeClaim as it is.
func StoreBackOff(ctx context.Context, writer client.Writer, claim *karpv1.NodeClaim, annotation string, backOff rebalance.BackOff) error {
	return kube.Annotate(ctx, writer, claim.DeepCopy(), annotation, EncodeBackOff(backOff))
}

// BackOffForPrice stores one more attempt to move the NodeClaim's pods for price.
func BackOffForPrice(ctx context.Context, writer client.Writer, claim *karpv1.NodeClaim, period billing.Period, now time.Time) error {
	next := BackOff(claim, v1alpha2.AnnotationPriceBackOff).AfterAttempt(period, now)
	return StoreBackOff(ctx, writer, claim, v1alpha2.AnnotationPriceBackOff, next)
}

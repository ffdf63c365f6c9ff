package nodepool

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
)

// Catalog is what a NodePool is compared with.
type Catalog struct {
	// Offers holds every plan as the NodePool's NodeClass would launch it, excluded ones too.
	Offers []offer.Offer
	// Zone is empty if the cluster's is not known.
	Zone string
	// IsSample is set if Offers has only some of the sizes and GPUs.
	IsSample bool
	// OtherResources are those that NodeOverlays add to nodes.
	OtherResources []corev1.ResourceName
}

const templateSpec = "spec.template.spec"

// Warnings returns the findings, each with the path of its field.
func Warnings(pool *karpv1.NodePool, c Catalog) []advice.Problem {
	return slices.Concat(checkAnnotations(pool), checkForeignKeys(pool), checkValues(pool, c), checkLimits(pool, c), checkExpiry(pool))
}

func checkExpiry(pool *karpv1.NodePool) []advice.Problem {
	after := pool.Spec.Template.Spec.ExpireAfter.Duration
	if after == nil || *after >= time.Hour {
		return nil
	}
	return []advice.Problem{{
		Field: templateSpec + ".expireAfter",
		Cause: fmt.Sprintf("a node is replaced after %s, but each server is billed for a whole hour", *after),
		Fix:   "raise it to several hours or more, such as 720h",
	}}
}

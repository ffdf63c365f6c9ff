package karpenter

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// cachedSpecs is more than the number of NodeClasses in a usual cluster. An evicted spec is parsed again.
const cachedSpecs = 64

// specCache keeps parsed NodeClasses, because core checks every NodeClaim for drift many times and user data is slow to parse.
type specCache struct{ parsed *lru.Cache }

type classVersion struct {
	class   types.UID
	version string
}

func versionOf(class *v1alpha2.UpCloudNodeClass) classVersion {
	return classVersion{class.UID, class.ResourceVersion}
}

type parsedSpec struct {
	spec    domain.Spec
	invalid error
}

func newSpecCache() specCache { return specCache{lru.New(cachedSpecs)} }

func (c specCache) of(class *v1alpha2.UpCloudNodeClass) (domain.Spec, error) {
	cached, _ := c.parsed.Get(versionOf(class))
	parsed, found := cached.(parsedSpec)
	if !found {
		parsed.spec, parsed.invalid = nodeclass.Parse(class.Spec)
		c.parsed.Add(versionOf(class), parsed)
	}
	return parsed.spec, parsed.invalid
}

package karpenter

import (
	"cmp"
	"context"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
)

// IsDrifted answers from memory. A class that is not Ready condemns no node,
// since it could not launch the replacement.
func (p *CloudProvider) IsDrifted(ctx context.Context, claim *karpv1.NodeClaim) (cloudprovider.DriftReason, error) {
	if wasDrifted(claim) {
		return cloudprovider.DriftReason(drift.ClassChanged), nil
	}
	class, err := p.class(ctx, claim.Spec.NodeClassRef)
	if err != nil || !class.Readiness().IsTrue() {
		return "", err
	}
	known := p.config.Catalog.Snapshot()
	spec, invalid := p.specs.of(class)
	// The hash depends on these facts, and could differ without them.
	if invalid != nil || !known.Cluster.Known() || !known.DNS.Known() {
		return "", nil //nolint:nilerr // The class's status tells of a spec that is invalid.
	}
	target := drift.Target{Class: spec, Cluster: known.Cluster.Value, Template: nodeclass.Template(class.Status), ClusterDNS: known.DNS.Value}
	return cloudprovider.DriftReason(target.Check(drift.Node{
		Plan:        planOfLabels(claim.Labels),
		Template:    cluster.TemplateID(cmp.Or(claim.Status.ImageID, claim.Annotations[v1alpha2.AnnotationAdoptedTemplate])),
		Hash:        claim.Annotations[v1alpha2.AnnotationHash],
		HashVersion: claim.Annotations[v1alpha2.AnnotationHashVersion],
	})), nil
}

// specCache keeps the class that was last parsed. Core checks a class's claims in a run, and user data is slow to parse.
type specCache struct{ last atomic.Pointer[parsedSpec] }

type parsedSpec struct {
	class   types.UID
	version string
	spec    domain.Spec
	invalid error
}

func (c *specCache) of(class *v1alpha2.UpCloudNodeClass) (domain.Spec, error) {
	parsed := c.last.Load()
	if parsed == nil || parsed.class != class.UID || parsed.version != class.ResourceVersion {
		parsed = &parsedSpec{class: class.UID, version: class.ResourceVersion}
		parsed.spec, parsed.invalid = nodeclass.Parse(class.Spec)
		c.last.Store(parsed)
	}
	return parsed.spec, parsed.invalid
}

package cloudprovider

import (
	"context"

	"github.com/awslabs/operatorpkg/status"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

// ReadOnly is the part of the CloudProvider that needs no server, and answers from memory. A simulation has only this part.
type ReadOnly struct {
	catalog       *catalog.Catalog
	instanceTypes *instancetype.Provider
	toleration    repair.Toleration
}

func NewReadOnly(known *catalog.Catalog, instanceTypes *instancetype.Provider, toleration repair.Toleration) *ReadOnly {
	return &ReadOnly{known, instanceTypes, toleration}
}

// GetInstanceTypes lists the plans of a NodePool.
func (p *ReadOnly) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return p.instanceTypes.List(ctx, pool)
}

// Name is the provider's name in metrics.
func (*ReadOnly) Name() string { return "upcloud" }

// GetSupportedNodeClasses returns UpCloudNodeClass.
func (*ReadOnly) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha2.UpCloudNodeClass{}}
}

// Package cloudprovider implements the interface through which Karpenter core creates, finds and deletes servers.
package cloudprovider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/awslabs/operatorpkg/status"
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// CloudProvider implements Karpenter's interface of that name.
type CloudProvider struct {
	*ReadOnly
	client   client.Reader
	recorder events.Recorder
	launcher *launch.Launcher
	fleet    *fleet.Fleet
	tracer   ports.Tracer
	period   billing.Period
}

func New(
	readOnly *ReadOnly, cached client.Reader, recorder events.Recorder, launcher *launch.Launcher, servers *fleet.Fleet,
	tracer ports.Tracer, hold billing.Hold,
) *CloudProvider {
	return &CloudProvider{readOnly, cached, recorder, launcher, servers, tracer, hold.Period()}
}

var _ cloudprovider.CloudProvider = (*CloudProvider)(nil)

// Delete takes one step of the teardown. Core calls it until it reports NotFound.
func (p *CloudProvider) Delete(ctx context.Context, claim *karpv1.NodeClaim) error {
	member, err := nodeclaim.Member(claim)
	if err != nil {
		// No server has that ID. Garbage collection deletes any that was made for the NodeClaim.
		return cloudprovider.NewNodeClaimNotFoundError(err)
	}
	drain, err := p.drainOf(ctx, claim)
	if err != nil {
		return err
	}
	gone, err := p.fleet.Terminate(p.tracer.WithRootSpan(ctx, nodeclaim.RemovalSpan(claim)), member, drain)
	if leftBehind, ok := errors.AsType[*fleet.LeftBehindError](err); ok {
		// Keeping the NodeClaim would not delete the disk, and would use up the NodePool's disruption budget.
		p.recorder.Publish(diskLeftBehind(claim, leftBehind))
	} else if errors.Is(err, fault.WrongState) {
		// Core calls again in five seconds, where an error would make it back off.
		p.recorder.Publish(teardownWaits(claim, err))
	} else if err != nil {
		p.recorder.Publish(teardownFailed(claim, err))
		return err
	}
	if gone {
		p.catalog.Quota().Freed()
		return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("server %s is gone", member.Server))
	}
	return nil
}

func (p *CloudProvider) drainOf(ctx context.Context, claim *karpv1.NodeClaim) (server.Drain, error) {
	if !nodeclaim.Condition(claim, karpv1.ConditionTypeDrained).IsTrue() {
		return server.NotDrained, nil
	}
	pods, err := kube.ListPods(ctx, p.client, kube.OnNode(claim.Status.NodeName))
	if err != nil {
		return server.NotDrained, err
	}
	if slices.ContainsFunc(pods, podspec.NeedsShutdown) {
		return server.DrainedWithPodsLeft, nil
	}
	return server.Drained, nil
}

// Get reports NotFound only if UpCloud does, or for an ID that cannot be UpCloud's. Core then removes the node without a drain.
func (p *CloudProvider) Get(ctx context.Context, providerID string) (*karpv1.NodeClaim, error) {
	id, err := server.ParseProviderID(providerID)
	if err != nil {
		return nil, cloudprovider.NewNodeClaimNotFoundError(err)
	}
	s, err := p.fleet.Get(ctx, id)
	if errors.Is(err, fault.NotFound) {
		return nil, cloudprovider.NewNodeClaimNotFoundError(err)
	} else if err != nil {
		return nil, err
	}
	return describe(s), nil
}

// List returns all of this cluster's Karpenter servers, or fails: core deletes every NodeClaim that is missing from the list.
func (p *CloudProvider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	claims, err := kube.ListNodeClaims(ctx, p.client)
	if err != nil {
		return nil, err
	}
	servers, err := p.fleet.List(ctx, nodeclaim.Servers(claims))
	if err != nil {
		return nil, err
	}
	described := lo.Map(servers, func(s server.Server, _ int) *karpv1.NodeClaim { return describe(s) })
	return described, nil
}

func describe(s server.Server) *karpv1.NodeClaim {
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name:              s.Hostname,
			CreationTimestamp: metav1.NewTime(s.Created),
			Labels:            map[string]string{corev1.LabelInstanceTypeStable: s.Plan, corev1.LabelTopologyZone: s.Zone},
		},
		Status: karpv1.NodeClaimStatus{ProviderID: s.ID.ProviderID()},
	}
}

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

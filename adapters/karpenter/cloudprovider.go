// Package karpenter connects the provider to Karpenter core: the CloudProvider,
// core's start-up, and a simulator of core's scheduling.
package karpenter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/status"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/diagnostics"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Overlay applies a NodePool's NodeOverlays to an instance type.
type Overlay func(pool string, instanceType *cloudprovider.InstanceType) (*cloudprovider.InstanceType, error)

// Config is what a CloudProvider needs.
type Config struct {
	// Client reads from the manager's cache.
	Client   client.Reader
	Recorder events.Recorder
	Catalog  *catalog.Catalog
	Launcher *launch.Launcher
	Pauses   *launch.Pauses
	Fleet    *fleet.Fleet
	// Stories is the lifecycle tracer.
	Stories ports.LifecycleTracer
	// Tracer records the spans of a launch. It defaults to recording nothing.
	Tracer ports.Tracer
	// Meter counts what rebalancing saves. It defaults to counting nothing.
	Meter ports.Meter
	// Overlay is nil if the NodeOverlay gate is off.
	Overlay          Overlay
	RepairToleration time.Duration
	// Period is UpCloud's billing period, whether or not nodes are held for it. It defaults to an hour.
	Period billing.Period
	// Ledger must be the Launcher's. If it or Breaker is nil, an empty one is used.
	Ledger  *spending.Ledger
	Breaker *spending.CircuitBreaker
}

// CloudProvider implements Karpenter's interface of that name.
type CloudProvider struct {
	config        Config
	instanceTypes *instancetype.Provider
	specs         specCache
}

var _ cloudprovider.CloudProvider = (*CloudProvider)(nil)

// NewCloudProvider returns a CloudProvider.
func NewCloudProvider(config Config) *CloudProvider {
	config.Period = cmp.Or(config.Period, billing.Hour)
	if config.Tracer == nil {
		config.Tracer = telemetry.Off{}
	}
	if config.Meter == nil {
		config.Meter = telemetry.Off{}
	}
	instanceTypes := instancetype.NewProvider(config.Client, config.Catalog)
	instanceTypes.Ledger = cmp.Or(config.Ledger, instanceTypes.Ledger)
	instanceTypes.Breaker = cmp.Or(config.Breaker, instanceTypes.Breaker)
	return &CloudProvider{config: config, instanceTypes: instanceTypes, specs: newSpecCache()}
}

// GetInstanceTypes answers from memory.
func (p *CloudProvider) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	return p.instanceTypes.List(ctx, pool)
}

// Obstacle says why no NodePool can launch a node for the pod, if the cause is quota,
// capacity, a pause, a spend limit, a taint of the NodeClass or a rule on GPU plans. Otherwise it is the zero value.
func (p *CloudProvider) Obstacle(ctx context.Context, reader client.Client, pod *corev1.Pod) (first offer.Obstacle, _ error) {
	return p.diagnoser(reader).Obstacle(ctx, pod)
}

func (p *CloudProvider) diagnoser(reader client.Reader) diagnostics.Diagnoser {
	return diagnostics.Diagnoser{Client: reader, InstanceTypes: p.instanceTypes, Pauses: p.config.Pauses, Quota: p.config.Catalog.Quota()}
}

// Name is the provider's name in metrics.
func (*CloudProvider) Name() string { return "upcloud" }

// GetSupportedNodeClasses returns UpCloudNodeClass.
func (*CloudProvider) GetSupportedNodeClasses() []status.Object {
	return []status.Object{&v1alpha2.UpCloudNodeClass{}}
}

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
	gone, err := p.config.Fleet.Terminate(p.config.Stories.WithRootSpan(ctx, nodeclaim.RemovalSpan(claim)), member, drain)
	if leftBehind, ok := errors.AsType[*fleet.LeftBehindError](err); ok {
		// Keeping the NodeClaim would not delete the disk, and would use up the NodePool's disruption budget.
		p.config.Recorder.Publish(diskLeftBehind(claim, leftBehind))
	} else if errors.Is(err, fault.WrongState) {
		// Core calls again in five seconds, where an error would make it back off.
		p.config.Recorder.Publish(teardownWaits(claim, err))
	} else if err != nil {
		p.config.Recorder.Publish(teardownFailed(claim, err))
		return err
	}
	if gone {
		p.config.Catalog.Quota().Freed()
		return cloudprovider.NewNodeClaimNotFoundError(fmt.Errorf("server %s is gone", member.Server))
	}
	return nil
}

func (p *CloudProvider) drainOf(ctx context.Context, claim *karpv1.NodeClaim) (server.Drain, error) {
	if !nodeclaim.Condition(claim, karpv1.ConditionTypeDrained).IsTrue() {
		return server.NotDrained, nil
	}
	var pods corev1.PodList
	if err := p.config.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": claim.Status.NodeName}, client.UnsafeDisableDeepCopy); err != nil {
		return server.NotDrained, fmt.Errorf("listing the pods of node %s: %w", claim.Status.NodeName, err)
	}
	if slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool { return podspec.NeedsShutdown(&pod) }) {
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
	s, err := p.config.Fleet.Get(ctx, id)
	if errors.Is(err, fault.NotFound) {
		return nil, cloudprovider.NewNodeClaimNotFoundError(err)
	} else if err != nil {
		return nil, err
	}
	return describe(s), nil
}

// List returns all of this cluster's Karpenter servers, or fails: core deletes every NodeClaim that is missing from the list.
func (p *CloudProvider) List(ctx context.Context) ([]*karpv1.NodeClaim, error) {
	var claims karpv1.NodeClaimList
	if err := p.config.Client.List(ctx, &claims, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing NodeClaims: %w", err)
	}
	var expected []server.ID
	for i := range claims.Items {
		claim := &claims.Items[i]
		if id, err := server.ParseProviderID(claim.Status.ProviderID); err == nil && kube.IsOurs(claim.Spec.NodeClassRef) {
			expected = append(expected, id)
		}
	}
	servers, err := p.config.Fleet.List(ctx, expected)
	if err != nil {
		return nil, err
	}
	described := make([]*karpv1.NodeClaim, len(servers))
	for i, s := range servers {
		described[i] = describe(s)
	}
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

package karpenter

import (
	"errors"
	"fmt"
	"time"

	"github.com/awslabs/operatorpkg/controller"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	cloudmetrics "sigs.k8s.io/karpenter/pkg/cloudprovider/metrics"
	"sigs.k8s.io/karpenter/pkg/cloudprovider/overlay"
	"sigs.k8s.io/karpenter/pkg/controllers"
	corebuffer "sigs.k8s.io/karpenter/pkg/controllers/capacitybuffer"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	metricsnodepool "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	"sigs.k8s.io/karpenter/pkg/controllers/node/health"
	coreexpiration "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/expiration"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	static "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
	"sigs.k8s.io/karpenter/pkg/events"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"
	"sigs.k8s.io/karpenter/pkg/state/virtualpods"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/metrics/gauges"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/leaving"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/node/reservationrelease"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/capacitybuffer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/daemonsetroom"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/driftevent"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/expiration"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/stalestate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/stalledlaunch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/takeover"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/ttl"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/wastedpurchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodepool/launchesallowed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodepool/staticgate"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/pending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/pod/released"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/provisioner"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/daemonsets"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/drain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/movingpods"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	upcloudstate "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// DisruptionOptions says when nodes that are not needed are removed.
type DisruptionOptions struct {
	// Period is 0 if no node is held for its paid time.
	Period billing.Period
	// TTL is 0 if that timer is off.
	TTL time.Duration
}

// NewSnapshots returns the source of what the rules of protection read.
func NewSnapshots(c Core, past *upcloudstate.History) snapshot.Source {
	return snapshot.NewSource(c.Clock, c.GetClient(), c.MayReadWorkloads, past)
}

// DisruptionCircuitBreaker stops all voluntary disruption during an outage, and while UpCloud refuses the token.
type DisruptionCircuitBreaker = disruption.CircuitBreaker

// NewDisruptionCircuitBreaker returns a DisruptionCircuitBreaker.
func NewDisruptionCircuitBreaker(access ports.Access, health *kube.Health, recorder events.Recorder) *DisruptionCircuitBreaker {
	return disruption.NewCircuitBreaker(access, health, recorder)
}

// TakeoverController takes over the NodeClaims that another provider launched.
type TakeoverController = takeover.Controller

// NewTakeoverController returns a TakeoverController.
func NewTakeoverController(provider *CloudProvider, writer client.Writer) *TakeoverController {
	return takeover.NewController(writer, provider.config.Recorder, provider.instanceTypes, provider.config.Fleet)
}

// GaugesController publishes the provider's gauges.
type GaugesController = gauges.Controller

// NewGaugesController returns a GaugesController.
func NewGaugesController(provider *CloudProvider, access ports.Access, target ports.Gauges, snapshots snapshot.Source) *GaugesController {
	return gauges.NewController(gauges.Config{
		Clock: clock.RealClock{}, Client: provider.config.Client, Catalog: provider.config.Catalog, InstanceTypes: provider.instanceTypes,
		Pauses: provider.config.Pauses, Access: access, Gauges: target, Snapshots: snapshots,
	})
}

var errUnknownCore = errors.New("this version of Karpenter core builds its controllers in a way that the provider does not know")

// Controllers returns core's controllers, and ours that work on core's state.
// Core has no hooks for our rules, so some of its controllers are replaced.
func (c Core) Controllers(
	provider *CloudProvider, breaker *DisruptionCircuitBreaker, disruptionOptions DisruptionOptions, snapshots snapshot.Source, past *upcloudstate.History,
) ([]controller.Controller, error) {
	kubeClient := c.GetClient()
	measured := cloudmetrics.Decorate(provider)
	overlaid := overlay.Decorate(measured, kubeClient, c.InstanceTypeStore)
	matcher, err := health.NewRepairPolicyMatcher(c.Context, overlaid)
	if err != nil {
		return nil, fmt.Errorf("setting up node repair: %w", err)
	}
	cluster := state.NewCluster(c.Clock, kubeClient, overlaid, state.WithRepairPolicyMatcher(matcher))

	gate := drain.NewGate(drain.Config{
		Clock: c.Clock, Client: kubeClient, Recorder: c.EventRecorder, Meter: provider.config.Meter, Catalog: provider.config.Catalog,
		Snapshots: snapshots, History: past, Period: provider.config.Period, Stay: time.Duration(disruptionOptions.Period),
	})
	all := controllers.NewControllers(
		c.Context, c.Manager, c.Clock, gate.Client(), c.EventRecorder, overlaid, measured, cluster, c.InstanceTypeStore, c.PredictionStore,
	)

	queue, err := queueOf(all)
	if err != nil {
		return nil, err
	}
	gate.Follow(queue)
	purchases := purchase.Tracker{Clock: c.Clock, Client: kubeClient, Recorder: c.EventRecorder, Breaker: provider.instanceTypes.Breaker}
	podClient := movingpods.Client{Client: daemonsets.WithLimitRanges(kubeClient, c.GetAPIReader(), c.Clock), Clock: c.Clock, MayReadWorkloads: c.MayReadWorkloads}
	all, planner, scheduler := c.replaceProvisioner(all, provisioning.SchedulerClient(podClient), purchases, provider.instanceTypes, overlaid, cluster)
	moves := &disruption.Moves{
		Clock: c.Clock, Client: kubeClient, Recorder: c.EventRecorder, Meter: provider.config.Meter, Queue: queue, Planner: planner, Period: provider.config.Period,
	}
	moves.Planner.Provisioner = scheduler
	all = append(all, moves)
	coreMethods := coredisruption.NewMethods(c.Context, c.Clock, cluster, disruption.WithoutStoppedNodes(podClient), scheduler, overlaid, c.EventRecorder, queue)
	methods := disruption.Methods(coreMethods, disruption.Config{
		Clock: c.Clock, Client: kubeClient, Planner: planner, Judge: purchases, Recorder: c.EventRecorder, Snapshots: snapshots, CircuitBreaker: breaker,
		Moves: moves, BillingPeriod: disruptionOptions.Period, TTL: disruptionOptions.TTL, Teardowns: provider.config.Fleet.TeardownTimes(),
	})
	// The disruption controller needs a ClusterCost, and core keeps its own private. So every controller that uses one is given ours.
	clusterCost := cost.NewClusterCost(c.Context, overlaid, kubeClient)
	for i, each := range all {
		switch core := each.(type) {
		case *coredisruption.Controller:
			all[i] = coredisruption.NewController(
				c.Context, c.Clock, podClient, scheduler, overlaid, c.EventRecorder, cluster, queue, clusterCost, coredisruption.WithMethods(methods...),
			)
		case *coredisruption.Queue:
			all[i] = drain.Queue{Core: core}
		case *coreexpiration.Controller:
			all[i] = &expiration.Controller{Core: core, Clock: c.Clock, Client: kubeClient, Recorder: c.EventRecorder, Snapshots: snapshots, Breaker: breaker}
		case *informer.NodeController:
			all[i] = informer.NewNodeController(stateClient{kubeClient, c.Clock}, cluster)
		case *informer.NodePoolController:
			all[i] = informer.NewNodePoolController(kubeClient, overlaid, cluster, clusterCost)
		case *informer.NodeClaimController:
			all[i] = &stalledlaunch.Controller{
				Core:  nodeClaimInformer{informer.NewNodeClaimController(stateClient{kubeClient, c.Clock}, overlaid, cluster, clusterCost)},
				Clock: c.Clock, Client: kubeClient, Cluster: cluster, InstanceTypes: provider.instanceTypes, Overlay: provider.config.Overlay,
			}
		case *informer.PricingController:
			all[i] = informer.NewPricingController(kubeClient, overlaid, clusterCost)
		case *metricsnodepool.Controller:
			all[i] = metricsnodepool.NewController(kubeClient, overlaid, clusterCost)
		case *static.Controller:
			all[i] = &staticgate.Controller{Core: core, State: cluster.NodePoolState, Recorder: c.EventRecorder, InstanceTypes: provider.instanceTypes}
		}
	}
	all = append(all,
		&released.Controller{Client: kubeClient, Snapshots: snapshots, Successors: drain.Successors{Clock: c.Clock, Client: kubeClient}},
		&leaving.Controller{Clock: c.Clock, Client: kubeClient, Cluster: cluster, Snapshots: snapshots, Breaker: breaker, Period: disruptionOptions.Period},
		&daemonsetroom.Controller{Clock: c.Clock, Planner: planner, History: past},
	)
	return append(all, c.ownControllers(provider, purchases, cluster, disruptionOptions.TTL)...), nil
}

// replaceProvisioner replaces core's provisioner and every controller that triggers it, because core keeps its batcher private.
// It also returns the scheduler that core's disruption methods simulate with.
func (c Core) replaceProvisioner(
	all []controller.Controller, kubeClient client.Client, purchases purchase.Tracker, instanceTypes *instancetype.Provider,
	overlaid cloudprovider.CloudProvider, cluster *state.Cluster,
) (_ []controller.Controller, _ provisioning.Planner, forDisruption *coreprovisioning.Provisioner) {
	// Core builds and uses this controller only if it handles DRA.
	devices, _ := only[*deviceallocation.Controller](all)
	virtualPods := virtualpods.NewVirtualPodCache(kubeClient)
	patcher := reservation.NewPatcher(kubeClient, c.EventRecorder)
	planner := provisioning.Planner{
		Client: kubeClient, Cluster: cluster, CloudProvider: overlaid, InstanceTypes: instanceTypes, Patcher: patcher,
		Provisioner: coreprovisioning.NewProvisioner(kubeClient, c.EventRecorder, overlaid, cluster, c.Clock, devices, virtualPods),
	}
	own := provisioner.NewController(c.Clock, c.EventRecorder, planner, patcher, purchases)
	for i, each := range all {
		switch each.(type) {
		case *coreprovisioning.Provisioner:
			all[i] = own
		case *coreprovisioning.PodController:
			all[i] = &provisioner.PodTrigger{Provisioner: own}
		case *coreprovisioning.NodeController:
			all[i] = &provisioner.NodeTrigger{Provisioner: own}
		case *corebuffer.Controller:
			all[i] = corebuffer.NewController(kubeClient, own, virtualPods)
		}
	}
	if options.FromContext(c.Context).FeatureGates.CapacityBuffer {
		all = append(all, &capacitybuffer.Controller{Provisioner: own})
	}
	return all, planner, coreprovisioning.NewProvisioner(
		disruption.WithoutUnschedulablePods(kubeClient, cluster), c.EventRecorder, overlaid, cluster, c.Clock, devices, virtualPods)
}

func (c Core) ownControllers(provider *CloudProvider, purchases purchase.Tracker, cluster *state.Cluster, claimTTL time.Duration) []controller.Controller {
	kubeClient := c.GetClient()
	own := []controller.Controller{
		&pending.Controller{Client: kubeClient, Cluster: cluster, Recorder: c.EventRecorder, Diagnoser: provider.diagnoser(kubeClient), InstanceTypes: provider.instanceTypes},
		&reservationrelease.Controller{Clock: c.Clock, Client: kubeClient, Cluster: cluster},
		&driftevent.Controller{Client: kubeClient, Recorder: c.EventRecorder, InstanceTypes: provider.instanceTypes},
		&wastedpurchase.Controller{Judge: purchases, Ledger: provider.instanceTypes.Ledger},
		&launchesallowed.Controller{Client: kubeClient, Recorder: c.EventRecorder, Judge: purchases},
	}
	if options.FromContext(c.Context).FeatureGates.StaticCapacity {
		own = append(own, &stalestate.Controller{Client: kubeClient, State: cluster.NodePoolState})
	}

	if claimTTL > 0 {
		own = append(own, &ttl.Controller{Clock: c.Clock, Client: kubeClient, Cluster: cluster, TTL: claimTTL})
	}
	return own
}

// queueOf also checks that core has built the controllers that work with the queue.
func queueOf(all []controller.Controller) (*coredisruption.Queue, error) {
	_, hasProvisioner := only[*coreprovisioning.Provisioner](all)
	_, hasDisruption := only[*coredisruption.Controller](all)
	queue, hasQueue := only[*coredisruption.Queue](all)
	if !hasProvisioner || !hasQueue || !hasDisruption {
		return nil, errUnknownCore
	}
	return queue, nil
}

// only returns the controller of this type. It reports false unless there is exactly one.
func only[T any](all []controller.Controller) (found T, ok bool) {
	count := 0
	for _, c := range all {
		if match, isMatch := c.(T); isMatch {
			found = match
			count++
		}
	}
	return found, count == 1
}

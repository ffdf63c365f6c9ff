package core

import (
	"context"

	"github.com/awslabs/operatorpkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers"
	corebuffer "sigs.k8s.io/karpenter/pkg/controllers/capacitybuffer"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/dynamicresources/deviceallocation"
	metricsnodepool "sigs.k8s.io/karpenter/pkg/controllers/metrics/nodepool"
	coreexpiration "sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/expiration"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	"sigs.k8s.io/karpenter/pkg/controllers/state/informer"
	static "sigs.k8s.io/karpenter/pkg/controllers/static/provisioning"
)

// Expire decides on a NodeClaim's expiry. Core's controller, which deletes the NodeClaim and checks nothing, is passed in.
type Expire func(context.Context, *karpv1.NodeClaim, reconcile.ObjectReconciler[*karpv1.NodeClaim]) (reconcile.Result, error)

// Methods is the disruption methods, in the order in which they are tried.
type Methods []coredisruption.Method

// Controllers returns core's controllers, with ours in place of those that need our rules.
//
//nolint:gocyclo // The switch is a table.
func Controllers(
	op Operator, s *Stack, undecorated cloudprovider.CloudProvider,
	provision Provision, placeholder Placeholder, canLaunchStatic CanLaunchStatic, methods Methods, expire Expire, gate Gate,
) (all []controller.Controller) {
	ctx := op.Context
	provider := s.CloudProvider
	forState := stateClient{s.plain, s.clock}
	builtByCore := controllers.NewControllers(
		ctx, op.Manager, s.clock, s.Guard(gate), s.recorder, provider, undecorated, s.Cluster, op.InstanceTypeStore, op.PredictionStore)
	for _, each := range builtByCore {
		switch original := each.(type) {
		// Provisioning.
		case *coreprovisioning.Provisioner:
			each = provisionerController{stack: s, provision: provision}
		case *coreprovisioning.PodController:
			each = triggers{s}
		case *coreprovisioning.NodeController:
			continue
		case *corebuffer.Controller:
			each = corebuffer.NewController(s.Client, s, s.virtualPods)
		case *deviceallocation.Controller:
			each = s.devices
		case *static.Controller:
			each = staticController{core: original, state: s.Cluster.NodePoolState, canLaunch: canLaunchStatic}
			all = append(all, &staleStateController{client: s.plain, state: s.Cluster.NodePoolState})
		case *lifecycle.Controller:
			each = readingThrough{core: original, client: currentOnlyClient{s.versions}}

		// Disruption.
		case *coredisruption.Controller:
			each = disruptionController{name: original.Name(), stack: s, methods: methods, ofCore: map[reasons]*coredisruption.Controller{}}
			all = append(all, newResumeController(s, methods))
		case *coredisruption.Queue:
			each = readingThrough{core: s.Queue, client: queueClient{Client: s.plain, queue: s.Queue}}
		case *coreexpiration.Controller:
			each = expirationController{core: original, expire: expire}

		// The state. Core keeps its ClusterCost and its back-off of drift private, so every controller that uses one is given ours.
		case *informer.NodeController:
			each = informer.NewNodeController(forState, s.Cluster)
		case *informer.NodeClaimController:
			each = nodeClaimInformer{core: informer.NewNodeClaimController(forState, provider, s.Cluster, s.cost), stack: s, placeholder: placeholder}
		case *informer.NodePoolController:
			each = informer.NewNodePoolController(s.plain, provider, s.Cluster, s.cost, s.driftBackOff)
		case *informer.PricingController:
			each = informer.NewPricingController(s.plain, provider, s.cost)
		case *metricsnodepool.Controller:
			each = metricsnodepool.NewController(s.plain, provider, s.cost, s.driftBackOff)
		}
		all = append(all, each)
	}
	return all
}

// readingThrough is one of core's controllers, which reads the object of each reconcile through a client of ours.
type readingThrough struct {
	core   controller.Controller
	client client.Client
}

func (r readingThrough) Register(ctx context.Context, m manager.Manager) error {
	return r.core.Register(ctx, managerWithClient{Manager: m, client: r.client})
}

type managerWithClient struct {
	manager.Manager

	client client.Client
}

func (m managerWithClient) GetClient() client.Client { return m.client }

type expirationController struct {
	core   *coreexpiration.Controller
	expire Expire
}

func (c expirationController) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named(c.core.Name()).For(&karpv1.NodeClaim{}).Complete(reconcile.AsReconciler(m.GetClient(), c))
}

func (c expirationController) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	return c.expire(ctx, claim, c.core)
}

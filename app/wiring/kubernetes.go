package wiring

import (
	"github.com/awslabs/operatorpkg/controller"
	"go.uber.org/fx"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/controllers"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleetcheck"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

const (
	controllerGroup = `group:"controllers"`
	// controllerList adds each item of a slice to the group.
	controllerList = `group:"controllers,flatten"`
)

// asController adds a constructor's result to the manager's controllers.
func asController(constructor any) any {
	return fx.Annotate(constructor, fx.As(new(controller.Controller)), fx.ResultTags(controllerGroup))
}

func kubernetesModule() fx.Option {
	return fx.Module("kubernetes", fx.Provide(
		func(core karpenter.Core) (client.Client, client.Reader, client.Writer, kubernetes.Interface, events.Recorder) {
			return core.GetClient(), core.GetClient(), core.GetClient(), core.KubernetesInterface, core.EventRecorder
		},
		func(core karpenter.Core) ports.ClusterDNS { return kube.NewClusterDNS(core.GetAPIReader()) },
		func(core karpenter.Core) ports.Attempts {
			return nodeclaim.NewAttempts(core.GetAPIReader(), core.GetClient())
		},
		func(core karpenter.Core, settings config.Settings) ports.Credentials {
			return bootstrap.NewCredentials(settings.JoinMethod, core.KubernetesInterface, core.GetConfig())
		},
		func() ports.UserData { return cloudinit.Renderer{} },
		func(core karpenter.Core) ports.Nodes {
			return kube.NewNodes(core.GetAPIReader(), core.GetClient(), core.GetConfig())
		},
		func(cached client.Reader, settings config.Settings) *kube.Health {
			return kube.NewHealth(cached, settings.RepairToleration)
		},
		newClaims,

		fx.Annotate(newKubeControllers, fx.ResultTags(controllerList)),
		asController(controllers.NewBilledCostController),
		asController(newApprover),
		asController(bootstrap.NewRevoker),
	))
}

func newApprover(core karpenter.Core, api kubernetes.Interface) *bootstrap.Approver {
	return bootstrap.NewApprover(core.GetClient(), core.GetAPIReader(), api)
}

func newKubeControllers(
	core karpenter.Core, settings config.Settings, period billing.Period, known *catalog.Catalog, resolver *readiness.Resolver, pauses *launch.Pauses,
	servers *fleet.Fleet, checker *fleetcheck.Checker, health *kube.Health, lifecycle ports.LifecycleTracer, meter ports.Meter, snapshots snapshot.Source,
) []controller.Controller {
	return controllers.NewControllers(controllers.Config{
		Clock: core.Clock, Client: core.GetClient(), Live: core.GetAPIReader(), Recorder: core.EventRecorder, Catalog: known, Resolver: resolver, Pauses: pauses,
		Fleet: servers, FleetChecker: checker, Health: health, Lifecycle: lifecycle, Meter: meter, Snapshots: snapshots,
		BillingPeriod: period, RepairToleration: settings.RepairToleration,
	})
}

func newClaims(core karpenter.Core, pauses *launch.Pauses, meter ports.Meter, snapshots snapshot.Source) ports.Claims {
	terminator := nodeclaim.NewTerminator(core.Clock, core.GetClient(), core.EventRecorder, pauses, meter)
	return nodeclaim.NewClaims(core.GetClient(), core.GetAPIReader(), core.EventRecorder, snapshots, terminator)
}

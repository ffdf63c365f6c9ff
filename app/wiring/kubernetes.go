package wiring

import (
	"go.uber.org/fx"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// as provides a constructor's result as an interface too.
func as[Interface any](constructor any) any {
	return fx.Annotate(constructor, fx.As(fx.Self()), fx.As(new(Interface)))
}

func kubernetesModule() fx.Option {
	return fx.Module("kubernetes", fx.Provide(
		func(op core.Operator) (client.Client, client.Reader, client.Writer, kube.LiveReader) {
			return op.GetClient(), op.GetClient(), op.GetClient(), op.GetAPIReader()
		},
		func(op core.Operator) (kubernetes.Interface, *rest.Config, events.Recorder, snapshot.MayReadWorkloads) {
			return op.KubernetesInterface, op.GetConfig(), op.EventRecorder, op.MayReadWorkloads
		},
		func(op core.Operator) (clock.Clock, clock.PassiveClock) { return op.Clock, op.Clock },
		func() ports.UserData { return cloudinit.Renderer{} },
		as[ports.Attempts](nodeclaim.NewAttempts),
		as[ports.Claims](nodeclaim.NewClaims),
		as[ports.ClusterDNS](kube.NewClusterDNS),
		as[ports.Credentials](bootstrap.NewCredentials),
		as[ports.Events](kube.NewFleetEvents),
		as[ports.Nodes](kube.NewNodes),
		as[ports.State](kube.NewState),
		as[nodeclaim.NodeDescriber](snapshot.NewSource),
		kube.NewHealth,
		nodeclaim.NewTerminator,
	))
}

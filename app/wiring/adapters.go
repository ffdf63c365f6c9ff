package wiring

import (
	"context"
	"net/http"
	"time"

	"go.uber.org/fx"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/karpenter/pkg/events"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/bootstrap"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/config"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/telemetry"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/readiness"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// startupTimeout limits each read from UpCloud during start-up. The controller starts even during an outage.
const startupTimeout = 10 * time.Second

func upcloudModule(transport http.RoundTripper) fx.Option {
	return fx.Module("upcloud",
		fx.Provide(func() http.RoundTripper { return transport }),
		fx.Provide(newUpCloudClient, newServers, func(api *upcloud.Client) (ports.Disks, ports.Prices, ports.Clusters, ports.Accounts) {
			return api, api, api, api
		}),
		fx.Invoke(checkTokenAndCluster),
	)
}

func newUpCloudClient(settings config.Settings, v version, transport http.RoundTripper, tracer ports.Tracer, meter ports.Meter) (*upcloud.Client, error) {
	return upcloud.NewClient(upcloud.Config{
		URL: settings.APIURL, Token: settings.Token, UserAgent: "karpenter-upcloud/" + string(v), Transport: transport, Tracer: tracer, Meter: meter,
	})
}

func newServers(api *upcloud.Client, ledger *spending.Ledger, owner server.Owner, known *catalog.Catalog) ports.Servers {
	return ledger.Watch(api, owner, known)
}

func checkTokenAndCluster(ctx context.Context, settings config.Settings, clusters ports.Clusters) error {
	ctx, cancel := context.WithTimeout(ctx, startupTimeout)
	defer cancel()
	_, err := clusters.GetCluster(ctx, settings.ClusterID)
	return readiness.Diagnose(err)
}

// flushTimeout keeps an unreachable collector from delaying shutdown.
const flushTimeout = 3 * time.Second

func telemetryModule() fx.Option { return fx.Module("telemetry", fx.Provide(newTracer, newMeter)) }

// newMeter uses the registry that core serves on /metrics.
func newMeter() (ports.Meter, error) {
	return telemetry.NewMeter(metrics.Registry)
}

func newTracer(ctx context.Context, lifecycle fx.Lifecycle, v version) (ports.Tracer, error) {
	provider, err := telemetry.NewProvider(ctx, string(v))
	if err != nil {
		return nil, err
	}
	lifecycle.Append(fx.StopHook(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, flushTimeout)
		defer cancel()
		_ = provider.Shutdown(ctx) // Lost spans do not make the shutdown a failure.
	}))
	return telemetry.NewTracer(provider), nil
}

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

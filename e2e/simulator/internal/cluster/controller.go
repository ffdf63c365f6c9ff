package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	controllerruntime "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/wiring"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
)

// RestartDelay is the kubelet's first back-off.
const RestartDelay = 10 * time.Second

// setVariables removes all others, so that the user's own token, collector or settings have no effect.
func setVariables(cloud *upcloudtest.Cloud, options Options) (err error) {
	os.Clearenv()
	for name, value := range lo.Assign(map[string]string{
		"UPCLOUD_API_URL": upcloudtest.URL, "UPCLOUD_TOKEN": cloud.Token(), "UPCLOUD_KUBERNETES_CLUSTER_ID": upcloudtest.ClusterID,
		"LOG_OUTPUT_PATHS": options.LogPath, "DISABLE_LEADER_ELECTION": "true",
		"UPCLOUD_BILLING_PERIOD": cmp.Or(options.BillingPeriod, time.Hour).String(),
		// As in the chart.
		"FEATURE_GATES": "NodeRepair=true,StaticCapacity=true",
		// The test of whether tokens work needs authorization.
		"UPCLOUD_JOIN_METHOD": "token",
		// These controllers of core only keep metrics, which nothing reads here.
		"DISABLE_CLUSTER_STATE_OBSERVABILITY": "true",
	}, options.Env) {
		err = errors.Join(err, os.Setenv(name, value))
	}
	return err
}

// StartController runs the product's own wiring. Like Kubernetes, it starts a controller again that has ended by itself.
func (c *Cluster) StartController() {
	life, end := context.WithCancel(context.Background())
	c.connectLibraries(life)
	toCloud := apiserver.RoundTripFunc(func(r *http.Request) (*http.Response, error) {
		if life.Err() != nil {
			return nil, life.Err()
		}
		return c.Cloud.Transport().RoundTrip(r)
	})
	var running sync.WaitGroup
	running.Go(func() {
		wait.UntilWithContext(life, func(ctx context.Context) {
			metrics.Registry = prometheus.NewRegistry()
			err := wiring.RunWithTransport(ctx, "simulated", toCloud)
			if ctx.Err() == nil {
				c.Crashed(fmt.Errorf("the controller has stopped: %w", err))
			}
		}, RestartDelay)
	})
	c.kill = func() {
		end()
		running.Wait()
	}
}

// KillController is SIGKILL. The controller loses both of its networks first, so it can save nothing.
func (c *Cluster) KillController() { c.kill() }

// connectLibraries replaces the variables by which core's operator would read a kubeconfig, bind ports and catch signals.
func (c *Cluster) connectLibraries(life context.Context) {
	controllerruntime.GetConfig = func() (*rest.Config, error) { return c.plane.Config(life, Controller), nil }
	controllerruntime.GetConfigOrDie = func() *rest.Config { return c.plane.Config(life, Controller) }
	controllerruntime.SetupSignalHandler = func() context.Context { return life }
	controllerruntime.NewManager = func(config *rest.Config, options manager.Options) (manager.Manager, error) {
		const disabled = "0"
		options.Metrics.BindAddress = disabled
		options.HealthProbeBindAddress = disabled
		// The process remembers the names of an earlier controller's reconcilers.
		options.Controller.SkipNameValidation = new(true)
		options.MapperProvider = func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return c.API.Mapper(), nil }
		return manager.New(config, options)
	}
}

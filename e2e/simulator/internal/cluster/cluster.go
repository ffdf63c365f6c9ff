// Package cluster runs the real controller with a simulated UpCloud and a Kubernetes in memory. It must run in a bubble.
package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/controlplane"
)

// The actors besides those of the control plane.
const (
	// Controller is the program under test.
	Controller apiserver.Actor = "karpenter-upcloud"
	// Admin is the scenario, the kubelets and UKS's add-ons.
	Admin apiserver.Actor = "admin"
)

// creditCents is more than any simulation spends.
const creditCents = 1e12

// Options configure a cluster. Every field is optional.
type Options struct {
	Catalog *upcloudtest.Catalog
	// BillingPeriod replaces the billed hour, in both the simulated UpCloud and the controller.
	BillingPeriod time.Duration
	// Env holds variables of the controller.
	Env map[string]string
	// LogPath is a file for the log of the controller and the nodes.
	LogPath string
}

// Cluster is a running cluster with real durations. It has no controller until StartController.
type Cluster struct {
	*testbed.Testbed

	API *apiserver.Server
	// Crashed is called when the controller ends by itself. It panics unless it is replaced.
	Crashed func(error)

	plane *controlplane.ControlPlane
	// kill is nil while no controller runs.
	kill func()
}

// Start sets the process's variables and libraries up for a simulation, so a process can call it once.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	core.SetGlobals()
	klog.SetLogger(logr.Discard())
	// These would fill the controller's log with the retries of Kubernetes' controllers.
	utilruntime.ErrorHandlers = nil
	options.LogPath = cmp.Or(options.LogPath, os.DevNull)
	log, err := os.OpenFile(options.LogPath, os.O_CREATE|os.O_TRUNC|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return nil, err
	}
	plane, err := controlplane.Start(ctx)
	if err != nil {
		return nil, err
	}
	admin := plane.Config(ctx, Admin)
	adminClient, err := client.New(admin, client.Options{Mapper: plane.API.Mapper()})
	if err != nil {
		return nil, err
	}
	bed, err := testbed.Start(ctx, testbed.Config{
		Admin: admin, Client: adminClient, KubeletFlags: kubelet.AnyFlag, Log: slog.New(slog.NewTextHandler(log, nil)),
		Timing: testbed.Recorded(), Catalog: options.Catalog, BillingPeriod: options.BillingPeriod,
	})
	if err != nil {
		return nil, err
	}
	bed.Cloud.SetCredit(creditCents)
	c := &Cluster{Testbed: bed, API: plane.API, Crashed: func(err error) { panic(err) }, plane: plane}
	return c, setVariables(bed.Cloud, options)
}

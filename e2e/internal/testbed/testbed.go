// Package testbed is what the sandbox and the simulator share: a simulated UpCloud whose servers join
// a Kubernetes API as nodes, with what UKS runs around them. It also has helpers for workloads.
package testbed

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/guest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/uks"
)

// Config describes a testbed. The first four fields are required.
type Config struct {
	// Admin and Client have all permissions in the cluster.
	Admin        *rest.Config
	Client       client.Client
	KubeletFlags kubelet.FlagSet
	Log          *slog.Logger

	Timing  Timing
	Catalog *upcloudtest.Catalog
	// BillingPeriod replaces the billed hour.
	BillingPeriod time.Duration
	// MemoryShare is the fraction of a plan's memory that the kernel makes available. The default is a realistic 0.982.
	MemoryShare float64
	// Boot runs a server's user data. The default is guest.Boot.
	Boot func(ctx context.Context, server upcloudtest.Server, console io.Writer) (*guest.System, error)
}

// Testbed is a simulated UpCloud around a running Kubernetes API.
type Testbed struct {
	gates

	Admin  *rest.Config
	Client client.Client
	Cloud  *upcloudtest.Cloud

	config Config
	addons *uks.Addons
	// workers holds a *worker for the UUID of each server that has joined.
	workers sync.Map
	// killedPods holds the name of each pod that was running when its server lost its power.
	killedPods sync.Map
	// stops end the work in the background.
	stops []func()
}

// Start installs what a UKS cluster comes with, and starts its add-ons.
func Start(ctx context.Context, config Config) (*Testbed, error) {
	api, err := kubernetes.NewForConfig(config.Admin)
	if err != nil {
		return nil, err
	}
	b := &Testbed{Admin: config.Admin, Client: config.Client, config: config}
	if err := b.Apply(ctx, uks.Manifests); err != nil {
		return nil, err
	}
	b.Cloud, err = upcloudtest.New(upcloudtest.Config{
		Catalog: config.Catalog, Timing: config.Timing.Cloud, BillingPeriod: config.BillingPeriod,
		Endpoint: config.Admin.Host, CA: config.Admin.CAData, Guest: b.runWorker,
	})
	if err != nil {
		return nil, err
	}
	b.addons = uks.New(api, b.Cloud, config.Log)
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	var addons sync.WaitGroup
	addons.Go(func() { b.addons.Run(running) })
	b.stops = []func(){b.Cloud.Close, stop, addons.Wait}
	return b, nil
}

// Stop powers every server off, and stops the add-ons.
func (b *Testbed) Stop() {
	for _, stop := range b.stops {
		stop()
	}
}

// Package sandbox runs a whole cluster on loopback: a real control plane, a
// simulated UpCloud with simulated nodes, and the real controller.
package sandbox

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/controlplane"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/guest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/process"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// startTimeout is long enough for several sandboxes starting on a small machine.
const startTimeout = 5 * time.Minute

// Options configure a sandbox. Only Dir and BinDir are required.
type Options struct {
	// Dir holds the logs, the kubeconfigs and the env file.
	Dir string
	// BinDir holds etcd and Kubernetes; see controlplane.Binaries.
	BinDir  string
	Timing  testbed.Timing
	Catalog *upcloudtest.Catalog
	// BillingPeriod replaces the billed hour, in both the simulator and the controller.
	BillingPeriod     time.Duration
	NoBootstrapTokens bool
	// SchedulerConfig is a KubeSchedulerConfiguration, if any.
	SchedulerConfig string
	// MemoryShare and Boot are as in testbed.Config.
	MemoryShare float64
	Boot        func(ctx context.Context, server upcloudtest.Server, console io.Writer) (*guest.System, error)
	// Bare leaves out the provider's CRDs and RBAC, for Helm to install.
	Bare bool
	// NodeGroups get servers and Nodes. Without any, the cluster starts with no Node.
	NodeGroups []testbed.NodeGroup
}

// Sandbox is a running cluster. It has no controller until StartController.
type Sandbox struct {
	*testbed.Testbed

	APIURL string

	options Options
	admin   *rest.Config
	log     *slog.Logger
	ports   process.Ports
	// failed receives an error when a program exits unexpectedly.
	failed chan error
	// cleanups are run in reverse order by Close.
	cleanups []func()
}

// Start returns once the cluster accepts NodePools. On failure it leaves nothing running.
func Start(ctx context.Context, options Options) (*Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s := &Sandbox{options: options, failed: make(chan error, 1)}
	for _, step := range []func(context.Context) error{s.prepareDir, s.startControlPlane, s.startCloud, s.install, s.startNodeGroups} {
		if err := step(ctx); err != nil {
			s.Close()
			return nil, err
		}
	}
	return s, nil
}

// Close stops everything that the sandbox started. The logs are kept.
func (s *Sandbox) Close() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
	s.cleanups = nil
	s.ports.Release()
}

// Failed receives an error when one of the sandbox's programs exits unexpectedly.
func (s *Sandbox) Failed() <-chan error { return s.failed }

// Path is a file in the sandbox's directory.
func (s *Sandbox) Path(elements ...string) string {
	return filepath.Join(append([]string{s.options.Dir}, elements...)...)
}

func (s *Sandbox) onClose(cleanup func()) { s.cleanups = append(s.cleanups, cleanup) }

func (s *Sandbox) closeOnClose(c io.Closer) { s.onClose(func() { _ = c.Close() }) }

// watch reports the process's exit as a failure, unless stopRequested returns true at that time.
func (s *Sandbox) watch(p *process.Process, stopRequested func() bool) {
	go func() {
		<-p.Exited()
		if !stopRequested() {
			select {
			case s.failed <- p.Failure():
			default:
			}
		}
	}()
}

func (s *Sandbox) prepareDir(context.Context) (err error) {
	s.options.Dir, err = filepath.Abs(s.options.Dir)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.Path("logs"), 0o750); err != nil {
		return fmt.Errorf("creating the sandbox's directory: %w", err)
	}
	lock, err := process.Lock(s.Path("lock"), false)
	if err != nil {
		return fmt.Errorf("another sandbox is using %s; stop it, or choose another --dir (%w)", s.options.Dir, err)
	}
	s.closeOnClose(lock)
	// An env file left by a killed sandbox would wrongly signal that this one is ready.
	_ = os.Remove(s.Path(envFile))
	log, err := os.OpenFile(s.Path("logs", "nodes.log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	s.closeOnClose(log)
	s.log = slog.New(slog.NewTextHandler(log, nil))
	return nil
}

func (s *Sandbox) startControlPlane(ctx context.Context) error {
	state, err := os.MkdirTemp(s.options.Dir, "state-")
	if err != nil {
		return err
	}
	s.onClose(func() { _ = os.RemoveAll(state) })
	plane, err := controlplane.Start(ctx, controlplane.Config{
		BinDir: s.options.BinDir, StateDir: state, LogDir: s.Path("logs"),
		NoBootstrapTokens: s.options.NoBootstrapTokens, SchedulerConfig: s.options.SchedulerConfig,
	})
	if err != nil {
		return err
	}
	s.onClose(plane.Stop)
	closing, markClosing := context.WithCancel(context.WithoutCancel(ctx))
	s.onClose(markClosing)
	for _, p := range plane.Processes() {
		s.watch(p, func() bool { return closing.Err() != nil })
	}
	s.admin = plane.Admin
	return controlplane.WriteKubeconfig(s.Path("kubeconfig"), s.admin)
}

func (s *Sandbox) startCloud(ctx context.Context) error {
	flags, err := kubelet.RealFlags(ctx, filepath.Join(s.options.BinDir, "kubelet"))
	if err != nil {
		return err
	}
	admin, err := client.New(s.admin, client.Options{Scheme: globalScheme()})
	if err != nil {
		return err
	}
	s.Testbed, err = testbed.Start(ctx, testbed.Config{
		Admin: s.admin, Client: admin, KubeletFlags: flags, Log: s.log, Timing: s.options.Timing, Catalog: s.options.Catalog,
		BillingPeriod: s.options.BillingPeriod, MemoryShare: s.options.MemoryShare, Boot: s.options.Boot,
	})
	if err != nil {
		return err
	}
	server := httptest.NewServer(s.Cloud)
	s.APIURL = server.URL + "/1.3"
	s.onClose(func() {
		server.CloseClientConnections()
		server.Close()
		s.Stop()
	})
	return nil
}

func (s *Sandbox) startNodeGroups(ctx context.Context) error {
	return s.StartNodeGroups(ctx, s.options.NodeGroups)
}

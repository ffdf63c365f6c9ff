package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/guest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/uks"
)

// runWorker simulates a server from power-on to power-off. Any failure leaves
// the server running and the node missing, as it would on UpCloud.
func (s *Sandbox) runWorker(ctx context.Context, server upcloudtest.Server) {
	log := s.log.With("server", server.Hostname)
	s.runKubelet(ctx, server, log, func() (*kubelet.Kubelet, error) { return s.startKubelet(ctx, server, log) })
}

func (s *Sandbox) runKubelet(ctx context.Context, server upcloudtest.Server, log *slog.Logger, start func() (*kubelet.Kubelet, error)) {
	var background sync.WaitGroup
	defer background.Wait()

	node, err := start()
	if err == nil {
		log.Info("registered")
		background.Go(func() { node.Heartbeat(ctx) })
		background.Go(func() { node.RunPods(ctx, func(pod *corev1.Pod) bool { return s.addons.Mounted(pod, server.UUID) }) })
		background.Go(func() {
			<-ctx.Done()
			if errors.Is(context.Cause(ctx), upcloudtest.ErrShutdown) {
				node.ShutDown(context.WithoutCancel(ctx))
			}
			if errors.Is(context.Cause(ctx), upcloudtest.ErrPowerCut) {
				s.recordKilledPods(context.WithoutCancel(ctx), node.Name)
			}
		})
		err = s.initialize(ctx, server, node)
	}
	if err != nil && ctx.Err() == nil {
		log.Error("the node did not come up", "error", err)
	}
}

// recordKilledPods leaves out the pods of UKS's own DaemonSets, and those that have been told to stop.
func (s *Sandbox) recordKilledPods(ctx context.Context, nodeName string) {
	var pods corev1.PodList
	_ = s.Client.List(ctx, &pods, client.MatchingFields{"spec.nodeName": nodeName}) // It fails only when the sandbox closes.
	for _, pod := range pods.Items {
		if pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil && !uks.IsAddon(&pod) {
			s.killedPods.Store(pod.Name, true)
		}
	}
}

// KilledPods names the pods that were running when their server was stopped hard.
func (s *Sandbox) KilledPods() (names []string) {
	for name := range s.killedPods.Range {
		names = append(names, fmt.Sprint(name))
	}
	return names
}

// KubeletSettings boots the server's user data, and returns what its kubelet would start with.
func (s *Sandbox) KubeletSettings(ctx context.Context, server upcloudtest.Server) (*kubelet.Settings, *guest.System, error) {
	console := slog.NewLogLogger(s.log.With("server", server.Hostname).Handler(), slog.LevelInfo).Writer()
	boot := guest.Boot
	if s.options.Boot != nil {
		boot = s.options.Boot
	}
	system, err := boot(ctx, server, console)
	if err != nil {
		return nil, nil, err
	}
	settings, err := kubelet.Load(system, s.kubeletFlags)
	return settings, system, err
}

// startKubelet joins at the first boot. At a later one the kubelet has its certificate, and cloud-init does nothing.
func (s *Sandbox) startKubelet(ctx context.Context, server upcloudtest.Server, log *slog.Logger) (*kubelet.Kubelet, error) {
	if w, rebooted := s.worker(server.UUID); rebooted {
		if w.broken.Load() {
			return nil, errors.New("the server is broken, and a reboot does not fix it")
		}
		if !w.startsAtBoot {
			return nil, errors.New("the kubelet's unit was never enabled")
		}
		return w.kubelet, w.kubelet.Reboot(ctx)
	}
	w, err := s.join(ctx, server, log)
	if err != nil {
		return nil, err
	}
	s.workers.Store(server.UUID, w)
	return w.kubelet, nil
}

func (s *Sandbox) join(ctx context.Context, server upcloudtest.Server, log *slog.Logger) (*worker, error) {
	if server.NodeGroup != nil {
		return s.joinNodeGroup(ctx, server)
	}
	if err := s.wait(ctx, UserData); err != nil {
		return nil, err
	}
	settings, system, err := s.KubeletSettings(ctx, server)
	if err != nil {
		return nil, err
	}
	if !server.Address("public").IsValid() && !s.Cloud.Cluster().DefaultRoute {
		return nil, errors.New("the control plane is unreachable: the server has no public address and no NAT gateway")
	}
	if s.Cloud.Trouble().Trial {
		return nil, errors.New("the control plane is unreachable: a trial account's firewall blocks its port")
	}
	log.Info("requesting a certificate")
	node, err := kubelet.Register(ctx, settings, s.machine(server))
	return &worker{kubelet: node, startsAtBoot: system.KubeletEnabled}, err
}

func (s *Sandbox) initialize(ctx context.Context, server upcloudtest.Server, node *kubelet.Kubelet) error {
	steps := []func() error{
		func() error { return s.addons.SetCiliumTaint(ctx, node.Name, true) },
		func() error { return s.addons.InitializeNode(ctx, node.Name) },
		func() error { return node.SetReady(ctx) },
		func() error { return s.wait(ctx, Cilium) },
		func() error { return s.addons.RegisterCSINode(ctx, node.Name) },
		func() error { return s.addons.SetCiliumTaint(ctx, node.Name, false) },
	}
	if server.Plan.GPUs > 0 {
		steps = append(steps,
			func() error { return s.wait(ctx, DevicePlugin) },
			func() error { return node.ReportDevices(ctx, "nvidia.com/gpu", server.Plan.GPUs) })
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Sandbox) wait(ctx context.Context, stage Stage) error {
	return s.pass(ctx, stage, s.options.Timing.Stages[stage])
}

// machine has less memory and disk than the plan states, because the kernel and the file system use some.
func (s *Sandbox) machine(server upcloudtest.Server) kubelet.Machine {
	const kib, mib, gib = 1 << 10, 1 << 20, 1 << 30
	memory := float64(server.Plan.MemoryMiB)*mib*cmp.Or(s.options.MemoryShare, 0.982) - 45*mib
	disk := float64(server.RootDisk.SizeGB)*gib*0.975 - 130*mib
	version, isUKS := strings.CutPrefix(server.Template.Title, "UpCloud K8s ")
	if !isUKS {
		version = s.Cloud.Cluster().Version
	}
	return kubelet.Machine{
		Hostname: server.Hostname, Version: "v" + version + ".0", Cores: server.Plan.Cores,
		MemoryBytes: int64(memory) / kib * kib, DiskBytes: int64(disk) / kib * kib,
	}
}

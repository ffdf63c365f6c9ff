package controlplane

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/kubernetes/pkg/controller/daemon"
	"k8s.io/kubernetes/pkg/controller/deployment"
	"k8s.io/kubernetes/pkg/controller/disruption"
	"k8s.io/kubernetes/pkg/controller/job"
	"k8s.io/kubernetes/pkg/controller/podgc"
	"k8s.io/kubernetes/pkg/controller/replicaset"
	"k8s.io/kubernetes/pkg/controller/statefulset"
	"k8s.io/kubernetes/pkg/controller/tainteviction"
	"k8s.io/kubernetes/pkg/controller/volume/attachdetach"
	"k8s.io/kubernetes/pkg/controller/volume/persistentvolume"
	"k8s.io/kubernetes/pkg/volume/csi"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
)

// The actors that delete pods.
const (
	// Workloads are the controllers of Deployments, ReplicaSets, StatefulSets, Jobs and DaemonSets.
	Workloads apiserver.Actor = "workload-controllers"
	// NodeControllers remove the pods of a node that is gone, or has a NoExecute taint.
	NodeControllers apiserver.Actor = "node-controllers"
)

const otherControllers apiserver.Actor = "kube-controller-manager"

// Those of kube-controller-manager.
const (
	workers                = 5
	terminatedPodThreshold = 12500
)

// clientFor returns a client with a rate limit of its own, as each controller of kube-controller-manager has.
func (p *ControlPlane) clientFor(ctx context.Context, actor apiserver.Actor) kubernetes.Interface {
	return kubernetes.NewForConfigOrDie(p.limitedConfig(ctx, actor, 20, 30))
}

func (p *ControlPlane) startControllers(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(p.clientFor(ctx, otherControllers), 0)
	if err := errors.Join(p.startWorkloadControllers(ctx, factory), p.startNodeControllers(ctx, factory)); err != nil {
		return err
	}
	p.startDisruptionController(ctx, factory)
	factory.Start(ctx.Done())

	// These poll, so they start only when there is a volume. They fail only if an informer has stopped.
	var once sync.Once
	p.API.Observe(func(change apiserver.Change) {
		if _, isClaim := change.After.(*corev1.PersistentVolumeClaim); isClaim {
			go once.Do(func() { lo.Must0(p.startVolumeControllers(ctx)) })
		}
	})
	return nil
}

func (p *ControlPlane) startWorkloadControllers(ctx context.Context, factory informers.SharedInformerFactory) error {
	apps := factory.Apps().V1()
	core := factory.Core().V1()
	client := func() kubernetes.Interface { return p.clientFor(ctx, Workloads) }

	deployments, err := deployment.NewDeploymentController(ctx, apps.Deployments(), apps.ReplicaSets(), core.Pods(), client())
	if err != nil {
		return err
	}
	jobs, err := job.NewController(ctx, client(), core.Pods(), factory.Batch().V1().Jobs(), nil, nil)
	if err != nil {
		return err
	}
	failedPods := flowcontrol.NewBackOff(time.Second, 15*time.Minute)
	daemonSets, err := daemon.NewDaemonSetsController(ctx, apps.DaemonSets(), apps.ControllerRevisions(), core.Pods(), core.Nodes(), client(), failedPods)
	if err != nil {
		return err
	}
	replicaSets := replicaset.NewReplicaSetController(ctx, apps.ReplicaSets(), core.Pods(), client(), replicaset.BurstReplicas)
	statefulSets := statefulset.NewStatefulSetController(
		ctx, core.Pods(), apps.StatefulSets(), core.PersistentVolumeClaims(), apps.ControllerRevisions(), client())
	for _, run := range []func(context.Context, int){deployments.Run, jobs.Run, daemonSets.Run, replicaSets.Run, statefulSets.Run} {
		go run(ctx, workers)
	}
	return nil
}

func (p *ControlPlane) startNodeControllers(ctx context.Context, factory informers.SharedInformerFactory) error {
	core := factory.Core().V1()
	taints, err := tainteviction.New(ctx, p.clientFor(ctx, NodeControllers), core.Pods(), core.Nodes(), "taint-eviction-controller")
	if err != nil {
		return err
	}
	orphans := podgc.NewPodGC(ctx, p.clientFor(ctx, NodeControllers), core.Pods(), core.Nodes(), terminatedPodThreshold)
	go taints.Run(ctx)
	go orphans.Run(ctx)
	return nil
}

func (p *ControlPlane) startDisruptionController(ctx context.Context, factory informers.SharedInformerFactory) {
	apps := factory.Apps().V1()
	core := factory.Core().V1()
	api := p.clientFor(ctx, otherControllers)
	scales := scale.New(api.CoreV1().RESTClient(), p.API.Mapper(), dynamic.LegacyAPIPathResolverFunc, nil)
	budgets := disruption.NewDisruptionController(
		ctx, core.Pods(), factory.Policy().V1().PodDisruptionBudgets(), core.ReplicationControllers(),
		apps.ReplicaSets(), apps.Deployments(), apps.StatefulSets(), api, p.API.Mapper(), scales, noDiscovery{api.Discovery()})
	go budgets.Run(ctx)
}

// noDiscovery makes the disruption controller report that a budget's workload cannot be scaled. Discovery is not served.
type noDiscovery struct{ discovery.DiscoveryInterface }

func (noDiscovery) ServerResourcesForGroupVersion(string) (*metav1.APIResourceList, error) {
	return &metav1.APIResourceList{}, nil
}

func (p *ControlPlane) startVolumeControllers(ctx context.Context) error {
	api := p.clientFor(ctx, otherControllers)
	factory := informers.NewSharedInformerFactory(api, 0)
	core := factory.Core().V1()
	storage := factory.Storage().V1()
	binder, err := persistentvolume.NewController(ctx, persistentvolume.ControllerParameters{
		KubeClient: api, SyncPeriod: 15 * time.Second, EnableDynamicProvisioning: true, VolumeInformer: core.PersistentVolumes(),
		ClaimInformer: core.PersistentVolumeClaims(), ClassInformer: storage.StorageClasses(), PodInformer: core.Pods(), NodeInformer: core.Nodes(),
	})
	if err != nil {
		return err
	}
	timers := attachdetach.DefaultTimerConfig
	timers.ReconcilerLoopPeriod = time.Second
	attacher, err := attachdetach.NewAttachDetachController(
		ctx, api, core.Pods(), core.Nodes(), core.PersistentVolumeClaims(), core.PersistentVolumes(), storage.CSINodes(),
		storage.CSIDrivers(), storage.VolumeAttachments(), csi.ProbeVolumePlugins(), nil, false, time.Minute, false, timers)
	if err != nil {
		return err
	}
	factory.Start(ctx.Done())
	go binder.Run(ctx)
	go attacher.Run(ctx)
	return nil
}

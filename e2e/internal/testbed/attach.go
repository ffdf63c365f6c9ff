package testbed

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
)

// AttachKubelets runs a simulated kubelet for every Node, for a provider that creates Node objects itself.
// These nodes run no user data. The rest of their start-up is the same as for other nodes.
func (b *Testbed) AttachKubelets(ctx context.Context) error {
	api, err := kubernetes.NewForConfig(b.Admin)
	if err != nil {
		return err
	}
	b.addons.ForeignNodes.Store(true)
	ctx, stop := context.WithCancel(ctx)
	var kubelets sync.WaitGroup
	nodes := informers.NewSharedInformerFactory(api, 0)
	b.stops = append(b.stops, stop, nodes.Shutdown, kubelets.Wait)
	_, err = nodes.Core().V1().Nodes().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: func(object any) {
		if node, ok := object.(*corev1.Node); ok {
			kubelets.Go(func() {
				b.runKubelet(ctx, upcloudtest.Server{}, b.config.Log.With("node", node.Name), func() (*kubelet.Kubelet, error) { return kubelet.Attach(ctx, b.Admin, node) })
			})
		}
	}})
	nodes.Start(ctx.Done())
	return err
}

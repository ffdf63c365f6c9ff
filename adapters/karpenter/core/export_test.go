package core

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// The swapped controllers and the clients that the tests call directly.
type (
	NodeClaimInformer    = nodeClaimInformer
	DisruptionController = disruptionController
	StaticController     = staticController
	RunningNodesClient   = runningNodesClient
)

func (s *Stack) SchedulablePodsClient() client.Client {
	return schedulablePodsClient{Client: s.Client, stack: s}
}

func (s *Stack) QueueClient() client.Client { return queueClient{Client: s.plain, queue: s.Queue} }

// OnPod and OnNode are the triggers of provisioning.
func (s *Stack) OnPod(ctx context.Context, pod *corev1.Pod) (reconcile.Result, error) {
	return triggers{s}.onPod(ctx, pod)
}

func (s *Stack) OnNode(ctx context.Context, node *corev1.Node) (reconcile.Result, error) {
	return triggers{s}.onNode(ctx, node)
}

func NewDisruptionController(s *Stack, methods ...coredisruption.Method) DisruptionController {
	return disruptionController{stack: s, methods: methods, ofCore: map[reasons]*coredisruption.Controller{}}
}

func (c DisruptionController) WithAllMethods(ctx context.Context) *coredisruption.Controller {
	return c.withMethods(ctx, reasons{repair: true, drift: true, price: true})
}

func (c DisruptionController) OnPodChange(ctx context.Context) { c.countChange(ctx, nil) }

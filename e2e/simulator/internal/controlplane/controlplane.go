// Package controlplane runs Kubernetes' own scheduler and controllers, as libraries, on the API in memory.
package controlplane

import (
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	"k8s.io/kubernetes/pkg/scheduler"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
)

// Endpoint is the API's address. Nothing connects to it.
const Endpoint = "https://127.0.0.1:1"

// Scheduler is the actor that binds and preempts pods.
const Scheduler apiserver.Actor = "kube-scheduler"

// The scheduler listens for this signal. The runtime must start its goroutines for that outside of virtual time.
func init() { signal.Notify(make(chan os.Signal, 1), syscall.SIGUSR2) }

// ControlPlane is a running Kubernetes with no nodes.
type ControlPlane struct {
	API *apiserver.Server

	signer *signer
}

// Start returns once the scheduler and the controllers run. They run until ctx ends.
func Start(ctx context.Context) (_ *ControlPlane, err error) {
	ctx = klog.NewContext(ctx, logr.Discard())
	p := &ControlPlane{API: apiserver.New()}
	p.signer, err = startSigner(p.API)
	if err != nil {
		return nil, err
	}
	startNodeMonitor(p.API)
	return p, errors.Join(p.startScheduler(ctx), p.startControllers(ctx))
}

var errNoSockets = errors.New("the simulator opens no socket")

// Config is that of a client with no rate limit. It is cut off when life ends.
func (p *ControlPlane) Config(life context.Context, actor apiserver.Actor) *rest.Config {
	return &rest.Config{
		Host: Endpoint, TLSClientConfig: rest.TLSClientConfig{CAData: p.signer.caPEM}, QPS: -1,
		WrapTransport: func(http.RoundTripper) http.RoundTripper { return p.API.Transport(life, actor) },
		// A copy of this config may leave out the wrapper.
		Dial: func(context.Context, string, string) (net.Conn, error) { return nil, errNoSockets },
	}
}

// limitedConfig has the rate limit that a component has by default.
func (p *ControlPlane) limitedConfig(ctx context.Context, actor apiserver.Actor, qps float32, burst int) *rest.Config {
	config := p.Config(ctx, actor)
	config.ContentType = runtime.ContentTypeProtobuf
	config.QPS = qps
	config.Burst = burst
	return config
}

func (p *ControlPlane) startScheduler(ctx context.Context) error {
	api := kubernetes.NewForConfigOrDie(p.limitedConfig(ctx, Scheduler, 50, 100))
	informers := scheduler.NewInformerFactory(api, 0)
	noEvents := func(string) events.EventRecorderLogger { return &events.FakeRecorder{} }
	s, err := scheduler.New(ctx, api, informers, nil, noEvents, scheduler.WithParallelism(1))
	if err != nil {
		return err
	}
	informers.Start(ctx.Done())
	informers.WaitForCacheSync(ctx.Done())
	if err := s.WaitForHandlersSync(ctx); err != nil {
		return err
	}
	go s.Run(ctx)
	return nil
}

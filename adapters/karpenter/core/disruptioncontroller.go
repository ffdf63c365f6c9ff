package core

import (
	"context"
	"slices"
	"time"

	"github.com/awslabs/operatorpkg/reconciler"
	"github.com/awslabs/operatorpkg/singleton"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
)

// pollingPeriod is core's. It asks for this delay after a pass in which every method has run and found nothing.
const pollingPeriod = 10 * time.Second

// disruptionController runs core's disruption controller with only the methods that can act.
type disruptionController struct {
	name    string
	stack   *Stack
	methods Methods
	// ofCore holds one of core's controllers for each choice of methods, because their list is private.
	ofCore map[reasons]*coredisruption.Controller
}

func (c disruptionController) Register(_ context.Context, m manager.Manager) error {
	changes := handler.EnqueueRequestsFromMapFunc(c.countChange)
	return builder.ControllerManagedBy(m).Named(c.name).WatchesRawSource(singleton.Source()).
		Watches(&corev1.Pod{}, changes).Watches(&policyv1.PodDisruptionBudget{}, changes).Complete(singleton.AsReconciler(c))
}

// countChange starts no pass. The next one sees the count.
func (c disruptionController) countChange(context.Context, client.Object) []reconcile.Request {
	c.stack.methodSelector.podChanges.Add(1)
	return nil
}

func (c disruptionController) Reconcile(ctx context.Context) (result reconciler.Result, err error) {
	s := c.stack
	// Core's first pass would give up the commands of the last leader.
	if s.IsResuming() {
		return reconciler.Result{RequeueAfter: resumeInterval}, nil
	}
	current, err := s.observe(ctx)
	if err != nil {
		return result, err
	}
	result.RequeueAfter = pollingPeriod
	if due := s.methodSelector.begin(current, s.clock.Now()); due != (reasons{}) {
		result, err = c.withMethods(ctx, due).Reconcile(ctx)
	}
	if err == nil && result.RequeueAfter == pollingPeriod {
		s.methodSelector.last = current
	} else {
		s.ReconsiderAt(s.clock.Now())
	}
	return result, err
}

func (c disruptionController) withMethods(ctx context.Context, due reasons) *coredisruption.Controller {
	if c.ofCore[due] == nil {
		s := c.stack
		methods := slices.DeleteFunc(slices.Clone(c.methods), func(m coredisruption.Method) bool { return !due.has(m.Reason()) })
		c.ofCore[due] = coredisruption.NewController(
			ctx, s.clock, s.pods, s.forDisruption, s.CloudProvider, s.recorder, s.Cluster, s.Queue, s.cost, coredisruption.WithMethods(methods...))
	}
	return c.ofCore[due]
}

// Package firewall keeps the firewall of each server as its NodeClass says.
package firewall

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	rules "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
)

const (
	busyInterval  = 5 * time.Second
	retryInterval = 30 * time.Second
	workers       = 8
)

// Controller takes one step for a NodeClaim at a time, and stores the progress on it.
type Controller struct {
	client   client.Client
	live     client.Reader
	recorder events.Recorder
	fleet    *fleet.Fleet
}

func NewController(kubeClient client.Client, live kube.LiveReader, recorder events.Recorder, servers *fleet.Fleet) *Controller {
	return &Controller{kubeClient, live, recorder, servers}
}

func (c *Controller) Register(_ context.Context, m manager.Manager) error {
	return builder.ControllerManagedBy(m).Named("nodeclaim.firewall").
		For(&karpv1.NodeClaim{}).
		Watches(&v1alpha2.UpCloudNodeClass{}, nodeclaimutils.NodeClassEventHandler(c.client), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WithOptions(controller.Options{MaxConcurrentReconciles: workers}).
		Complete(reconcile.AsReconciler(m.GetClient(), c))
}

// Reconcile calls UpCloud only if the stored progress differs from the NodeClass.
func (c *Controller) Reconcile(ctx context.Context, claim *karpv1.NodeClaim) (reconcile.Result, error) {
	member, running := nodeclaim.Running(claim)
	if !running {
		return reconcile.Result{}, nil
	}
	var class v1alpha2.UpCloudNodeClass
	if err := c.client.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, &class); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	wanted, problems := nodeclass.Firewall(class.Spec)
	if len(problems) > 0 {
		c.recorder.Publish(failed(claim, problems[0]))
		return reconcile.Result{}, nil
	}
	progress := nodeclaim.Firewall(claim)
	switch progress.Next(wanted, time.Now()) {
	case rules.Done:
		return reconcile.Result{}, nil
	case rules.Wait:
		return reconcile.Result{RequeueAfter: max(time.Second, progress.PropagationLeft(time.Now()))}, nil
	default:
		return c.advance(ctx, claim, member, wanted)
	}
}

// advance needs no requeue after a step, because storing the progress causes the next reconcile.
func (c *Controller) advance(ctx context.Context, cached *karpv1.NodeClaim, member server.Member, wanted *rules.Policy) (reconcile.Result, error) {
	// From an old copy, a firewall that we turned on could be recorded as the user's.
	claim := &karpv1.NodeClaim{}
	if err := c.live.Get(ctx, client.ObjectKeyFromObject(cached), claim); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	last := nodeclaim.Firewall(claim)
	if wanted != nil && last.Digest != wanted.Digest() {
		c.recorder.Publish(kube.Normal(claim, "FirewallPending",
			"spec.firewall does not cover the server yet; UpCloud takes rules once the server has started, and up to 2 minutes to apply them"))
	}
	next, err := c.fleet.AdvanceFirewall(ctx, member, wanted, last)
	switch {
	case errors.Is(err, fault.WrongState):
		return reconcile.Result{RequeueAfter: busyInterval}, nil
	case err != nil:
		c.recorder.Publish(failed(claim, fmt.Errorf("%w; will retry", err)))
		return reconcile.Result{RequeueAfter: retryInterval}, nil
	}
	stored := claim.DeepCopy()
	nodeclaim.SetFirewall(claim, next)
	if err := c.client.Patch(ctx, claim, client.MergeFrom(stored)); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if next.Covered && !last.Covered {
		c.recorder.Publish(kube.Normal(claim, "FirewallApplied", "spec.firewall covers the server"))
	}
	return reconcile.Result{}, nil
}

func failed(claim *karpv1.NodeClaim, err error) events.Event {
	return kube.Warning(claim, "FirewallFailed", "The server's firewall does not match spec.firewall: "+err.Error())
}

// Package lifecycletracing ends the traces of each NodeClaim's start and
// removal, and times the phases of its launch, from the NodeClaim's conditions.
package lifecycletracing

import (
	"context"
	"fmt"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// approvalIndex finds a certificate request by the message with which it was approved.
const approvalIndex = "upcloud.approval"

// Controller acts on changes and not on state, so that a restart counts no launch twice.
// A launch that ends while no replica is the leader is not counted.
type Controller struct {
	clock  clock.Clock
	client client.Reader
	tracer ports.Tracer
	meter  ports.Meter
}

// NewController takes a reader of the manager's cache.
func NewController(clk clock.Clock, cached client.Reader, tracer ports.Tracer, meter ports.Meter) *Controller {
	return &Controller{clk, cached, tracer, meter}
}

// change is a NodeClaim whose node has just become usable, or that has just been removed.
type change struct {
	claim   *karpv1.NodeClaim
	removed bool
	at      time.Time
}

type queue = workqueue.TypedRateLimitingInterface[change]

func (c *Controller) Register(ctx context.Context, m manager.Manager) error {
	if err := m.GetFieldIndexer().IndexField(ctx, &certificatesv1.CertificateSigningRequest{}, approvalIndex, approvals); err != nil {
		return fmt.Errorf("indexing certificate requests: %w", err)
	}
	return builder.TypedControllerManagedBy[change](m).Named("nodeclaim.lifecycletracing").
		Watches(&karpv1.NodeClaim{}, handler.TypedFuncs[client.Object, change]{UpdateFunc: c.onUpdate, DeleteFunc: c.onDelete}).
		Complete(reconcile.TypedFunc[change](c.record))
}

func approvals(object client.Object) (messages []string) {
	if request, ok := object.(*certificatesv1.CertificateSigningRequest); ok {
		for _, condition := range request.Status.Conditions {
			messages = append(messages, condition.Message)
		}
	}
	return messages
}

// onUpdate and onDelete run in the informer's handler, and so only add to the queue.
func (c *Controller) onUpdate(_ context.Context, e event.UpdateEvent, q queue) {
	before, _ := e.ObjectOld.(*karpv1.NodeClaim)
	after, ok := e.ObjectNew.(*karpv1.NodeClaim)
	if ok && kube.IsOurs(after.Spec.NodeClassRef) && hasStarted(after) && !hasStarted(before) {
		q.Add(change{claim: after, at: c.clock.Now()})
	}
}

func (c *Controller) onDelete(_ context.Context, e event.DeleteEvent, q queue) {
	if claim, ok := e.Object.(*karpv1.NodeClaim); ok && kube.IsOurs(claim.Spec.NodeClassRef) {
		q.Add(change{claim: claim, removed: true, at: c.clock.Now()})
	}
}

// hasStarted stays true during a reboot, when a node is not initialized.
func hasStarted(claim *karpv1.NodeClaim) bool {
	return nodeclaim.Initialized(claim) || nodeclaim.Condition(claim, karpv1.ConditionTypeRebooting) != nil
}

func (c *Controller) record(ctx context.Context, change change) (reconcile.Result, error) {
	if change.removed {
		c.recordRemoval(ctx, change)
	} else {
		c.recordStart(ctx, change)
	}
	return reconcile.Result{}, nil
}

func (c *Controller) recordStart(ctx context.Context, change change) {
	span := nodeclaim.StartSpan(change.claim)
	outcome := c.startOutcome(ctx, change)
	for _, phase := range append(outcome.Phases, ports.Phase{Name: "total", From: outcome.From, Until: outcome.Until}) {
		c.meter.TimePhase(ctx, phase.Name, span.Claim.Pool, phase.Until.Sub(phase.From))
	}
	c.tracer.EndRootSpan(ctx, span, outcome)
	took := outcome.Until.Sub(outcome.From).Round(time.Second)
	log.FromContext(c.tracer.WithRootSpan(ctx, span)).Info("node is usable", "NodeClaim", change.claim.Name, "took", took.String())
}

func (c *Controller) recordRemoval(ctx context.Context, change change) {
	claim := change.claim
	if !hasStarted(claim) {
		outcome := c.startOutcome(ctx, change)
		outcome.Failure = "the NodeClaim was deleted before its node was usable"
		c.tracer.EndRootSpan(ctx, nodeclaim.StartSpan(claim), outcome)
	}
	if claim.DeletionTimestamp == nil || claim.Status.ProviderID == "" {
		return
	}
	span := nodeclaim.RemovalSpan(claim)
	c.tracer.EndRootSpan(ctx, span, outcomeOf(change, claim.DeletionTimestamp.Time, []phaseEnd{
		{"drain", nodeclaim.TrueSince(claim, karpv1.ConditionTypeInstanceTerminating)},
		{"stop and delete", change.at},
	}))
	log.FromContext(c.tracer.WithRootSpan(ctx, span)).Info("node is gone", "NodeClaim", claim.Name)
}

func (c *Controller) startOutcome(ctx context.Context, change change) ports.Outcome {
	claim := change.claim
	return outcomeOf(change, claim.CreationTimestamp.Time, []phaseEnd{
		{"order", nodeclaim.TrueSince(claim, karpv1.ConditionTypeLaunched)},
		{"boot", c.certificateRequestedAt(ctx, claim)},
		{"certificate", nodeclaim.TrueSince(claim, karpv1.ConditionTypeRegistered)},
		{"initialize", nodeclaim.TrueSince(claim, karpv1.ConditionTypeInitialized)},
	})
}

// certificateRequestedAt is zero if no request is found. The boot then counts towards the next phase.
func (c *Controller) certificateRequestedAt(ctx context.Context, claim *karpv1.NodeClaim) time.Time {
	var requests certificatesv1.CertificateSigningRequestList
	if err := c.client.List(ctx, &requests, client.MatchingFields{approvalIndex: nodeclaim.Approval(claim)}); err != nil {
		log.FromContext(ctx).Error(err, "failed listing certificate requests, the boot phase is not timed", "NodeClaim", claim.Name)
	}
	if len(requests.Items) == 0 {
		return time.Time{}
	}
	return requests.Items[0].CreationTimestamp.Time
}

// phaseEnd is when a phase ended. The time is zero if it never did.
type phaseEnd struct {
	phase string
	at    time.Time
}

func outcomeOf(change change, from time.Time, ends []phaseEnd) ports.Outcome {
	outcome := ports.Outcome{From: from, Until: change.at, Attributes: map[string]string{
		"upcloud.plan": change.claim.Labels[corev1.LabelInstanceTypeStable], "k8s.node.name": change.claim.Status.NodeName,
	}}
	for _, end := range ends {
		if !end.at.Before(from) {
			outcome.Phases = append(outcome.Phases, ports.Phase{Name: end.phase, From: from, Until: end.at})
			from = end.at
		}
	}
	return outcome
}

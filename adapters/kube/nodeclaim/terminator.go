package nodeclaim

import (
	"context"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/events"
	nodeclaimutils "sigs.k8s.io/karpenter/pkg/utils/nodeclaim"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// Terminator is shared by liveness and interruption.
type Terminator struct {
	clock    clock.Clock
	client   client.Client
	recorder events.Recorder
	pauses   *launch.Pauses
	meter    ports.Meter
}

func NewTerminator(clk clock.Clock, kubeClient client.Client, recorder events.Recorder, pauses *launch.Pauses, meter ports.Meter) *Terminator {
	return &Terminator{clk, kubeClient, recorder, pauses, meter}
}

// Delete deletes the NodeClaim, with an event that says why. Core drains its node as usual.
func (t *Terminator) Delete(ctx context.Context, claim *karpv1.NodeClaim, reason, message string) error {
	t.recorder.Publish(kube.Warning(claim, reason, message))
	log.FromContext(ctx).Info("deleting nodeclaim", "NodeClaim", claim.Name, "reason", reason, "message", message)
	// The circuit breaker for wasted purchases tells a fault from an operator's deletion by this.
	if err := kube.Annotate(ctx, t.client, claim.DeepCopy(), v1alpha2.AnnotationRemovedFor, reason); err != nil {
		log.FromContext(ctx).Error(err, "failed recording why the nodeclaim is deleted", "NodeClaim", claim.Name)
	}
	return client.IgnoreNotFound(t.client.Delete(ctx, claim, client.Preconditions{UID: &claim.UID}))
}

// SkipDrain makes core wait for no PDB or grace period. Use it for a node whose pods have already stopped.
func (t *Terminator) SkipDrain(ctx context.Context, claim *karpv1.NodeClaim) error {
	return nodeclaimutils.TightenTerminationTimestampAnnotation(ctx, t.client, claim, t.clock.Now())
}

// RecordLaunchFailure counts a node that failed to start. A drifted NodeClaim does not count against its NodeClass, which has changed since.
func (t *Terminator) RecordLaunchFailure(ctx context.Context, claim *karpv1.NodeClaim, progress repair.Progress, message string) {
	t.meter.Count(ctx, ports.StartFailures, map[string]string{"progress": string(progress)})
	if class, found := t.nodeClassOf(ctx, claim); found && !Condition(claim, karpv1.ConditionTypeDrifted).IsTrue() {
		t.pauses.RecordLaunchFailure(class, string(claim.UID), message)
	}
}

// RecordLaunchSuccess resets the count of the NodeClass, if the node became usable after the last failure.
func (t *Terminator) RecordLaunchSuccess(ctx context.Context, claim *karpv1.NodeClaim) {
	if class, found := t.nodeClassOf(ctx, claim); found {
		t.pauses.Succeed(class, TrueSince(claim, karpv1.ConditionTypeInitialized))
	}
}

func (t *Terminator) nodeClassOf(ctx context.Context, claim *karpv1.NodeClaim) (version domain.Version, found bool) {
	var class v1alpha2.UpCloudNodeClass
	err := t.client.Get(ctx, client.ObjectKey{Name: claim.Spec.NodeClassRef.Name}, &class)
	return nodeclass.Version(&class), err == nil
}

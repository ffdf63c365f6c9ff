package karpenter

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/launchspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
)

// createTimeout bounds a call for which core sets no deadline. It is shorter than
// the five minutes after which core deletes the NodeClaim.
const createTimeout = 4 * time.Minute

// Create returns as soon as the NodeClaim's server has an ID. It is safe to repeat.
func (p *CloudProvider) Create(ctx context.Context, claim *karpv1.NodeClaim) (*karpv1.NodeClaim, error) {
	ctx, cancel := context.WithTimeout(p.config.Stories.WithRootSpan(ctx, nodeclaim.StartSpan(claim)), createTimeout)
	defer cancel()
	spec, err := p.launchSpec(ctx, claim)
	if err != nil {
		return nil, retryError(err)
	}
	var outcome launchOutcome
	err = p.config.Tracer.Trace(ctx, "launch", map[string]string{"karpenter.nodeclaim": claim.Name}, func(ctx context.Context) error {
		outcome, err = p.findOrCreate(ctx, spec)
		return err
	})
	for _, refusal := range outcome.Rejections {
		p.config.Recorder.Publish(createRejected(claim, refusal))
	}
	if err != nil {
		log.FromContext(ctx).Info("failed launching server", "reason", err.Error())
		return nil, p.launchError(spec, err)
	}

	launched := spec.Set.Offer(instancetype.PlanOfServer(outcome.Server))
	log.FromContext(ctx).Info("launched server", "server", outcome.Server.ID, "plan", launched.Plan.Name)
	p.config.Recorder.Publish(serverLaunched(claim, outcome, launched, spec.Set.Inputs.Prices.Currency))
	if outcome.Admission.Decision == spend.AllowedAsReplacement {
		p.config.Recorder.Publish(spendLimitExceeded(claim, outcome.Admission.Shortfall, spec.Set.Inputs.Prices.Currency))
	}
	created, err := spec.Launched(outcome.Result, launched)
	if err != nil {
		return nil, retryError(err)
	}
	// Core copies this to the NodeClaim and its Node, which saves us two writes.
	if from := outcome.Server.Created; !from.IsZero() {
		created.Annotations[v1alpha2.AnnotationPaidUntil] = p.config.Period.End(from, time.Now()).UTC().Format(time.RFC3339)
	}
	return created, nil
}

func (p *CloudProvider) launchSpec(ctx context.Context, claim *karpv1.NodeClaim) (launchspec.Spec, error) {
	resolved, err := p.instanceTypes.ForNodeClaim(ctx, claim)
	return launchspec.Spec{Resolved: resolved, Claim: claim, Overlay: p.config.Overlay}, err
}

// launchOutcome is a launch's result, with the plans that it chose from.
type launchOutcome struct {
	launch.Result

	candidates []launch.Candidate
}

func (p *CloudProvider) findOrCreate(ctx context.Context, spec launchspec.Spec) (launchOutcome, error) {
	release, err := p.config.Launcher.Acquire(ctx)
	if err != nil {
		return launchOutcome{}, err
	}
	defer release()

	lookup, err := p.config.Launcher.Find(ctx, nodeclaim.Identity(spec.Claim))
	if err != nil {
		return launchOutcome{}, err
	}
	if lookup.Existing != nil {
		return launchOutcome{Result: *lookup.Existing}, nil
	}

	// Checked only now, so that a NodeClass which has become invalid cannot make core abandon an existing server.
	if err := p.checkNodeClassReady(spec); err != nil {
		return launchOutcome{}, err
	}
	var request launch.Request
	err = p.config.Tracer.Trace(ctx, "choose plans", nil, func(context.Context) error {
		request, err = spec.Request()
		return err
	})
	if err != nil {
		return launchOutcome{}, err
	}
	request.SpendLimits, err = p.instanceTypes.SpendLimits(spec.Pool)
	if err != nil {
		return launchOutcome{}, fmt.Errorf("%w: %w", launch.ErrNoPlan, err)
	}
	result, err := p.config.Launcher.Create(ctx, lookup, request)
	return launchOutcome{Result: result, candidates: request.Candidates}, err
}

func (p *CloudProvider) checkNodeClassReady(spec launchspec.Spec) error {
	name := spec.Claim.Spec.NodeClassRef.Name
	notReady := func(why string) error {
		return cloudprovider.NewNodeClassNotReadyError(fmt.Errorf("UpCloudNodeClass %s %s", name, why))
	}
	pause, paused := p.config.Pauses.Active(nodeclass.Version(spec.Class))
	switch ready := spec.Class.Readiness(); {
	case spec.Class.UID == "":
		return notReady("does not exist")
	case !spec.Class.DeletionTimestamp.IsZero():
		return notReady("is being deleted")
	case paused:
		return notReady("is paused: " + pause.Message)
	case ready == nil:
		return fmt.Errorf("UpCloudNodeClass %s has changed, and is being checked", name)
	case !ready.IsTrue():
		return notReady("is not ready: " + ready.Message)
	}
	// After a restart, the NodeClass can be Ready while this process has not read the cluster yet.
	return spec.Set.Snapshot.MissingToJoin()
}

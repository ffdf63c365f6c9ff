package karpenter

import (
	"errors"

	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/launchspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/launchpolicy"
)

// launchError translates a failed launch for core. Its pods wait for a NodeClaim
// that has no server, so one is kept only while a server may exist or a retry may work.
func (p *CloudProvider) launchError(spec launchspec.Spec, err error) error {
	switch {
	case cloudprovider.IsNodeClassNotReadyError(err):
		return err
	case errors.Is(err, launch.ErrNoPlan):
		return cloudprovider.NewInsufficientCapacityError(err)
	case errors.Is(err, launch.ErrBlocked):
		// The pause makes the NodeClass not Ready. Core would otherwise create the same NodeClaim again at once.
		problem := advice.Problem{Cause: err.Error(), Fix: launchpolicy.For(err).Fix}
		p.config.Pauses.Begin(nodeclass.Version(spec.Class), backoff.Of(err), problem.Error())
		return cloudprovider.NewNodeClassNotReadyError(err)
	case errors.Is(err, fault.Outage):
		p.config.Recorder.Publish(outcomeUnknown(spec.Claim, err))
	}
	return retryError(err)
}

// retryError makes core keep the NodeClaim, and call Create again.
func retryError(err error) error {
	reason := "LaunchFailed"
	if kind, ok := errors.AsType[fault.Kind](err); ok {
		reason = string(kind)
	} else if errors.Is(err, launch.ErrAwaitingServer) {
		reason = "AwaitingEarlierOrder"
	}
	return cloudprovider.NewCreateError(err, reason, err.Error())
}

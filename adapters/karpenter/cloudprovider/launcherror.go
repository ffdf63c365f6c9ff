package cloudprovider

import (
	"errors"
	"fmt"

	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

// launchError translates a failed launch for core. Its pods wait for a NodeClaim
// that has no server, so one is kept only while a server may exist or a retry may work.
func (p *CloudProvider) launchError(claim *karpv1.NodeClaim, err error) error {
	switch {
	case cloudprovider.IsNodeClassNotReadyError(err):
		return err
	case errors.Is(err, launch.ErrNoPlan):
		return cloudprovider.NewInsufficientCapacityError(err)
	case errors.Is(err, launch.ErrPaused):
		return cloudprovider.NewNodeClassNotReadyError(fmt.Errorf("UpCloudNodeClass %s %w", claim.Spec.NodeClassRef.Name, err))
	case errors.Is(err, launch.ErrBlocked):
		return cloudprovider.NewNodeClassNotReadyError(err)
	case errors.Is(err, fault.Outage):
		p.recorder.Publish(outcomeUnknown(claim, err))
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

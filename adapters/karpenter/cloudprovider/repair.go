package cloudprovider

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
)

// RepairPolicies says when core reboots or replaces an unhealthy node.
func (p *ReadOnly) RepairPolicies() []cloudprovider.RepairPolicy {
	var policies []cloudprovider.RepairPolicy
	for _, rule := range repair.Rules(time.Duration(p.toleration)) {
		conditionType, status := rule.Symptom.Condition()
		policy := cloudprovider.RepairPolicy{
			ConditionType:          corev1.NodeConditionType(conditionType),
			ConditionStatus:        corev1.ConditionStatus(status),
			ReasonRegex:            ".*",
			TolerationDuration:     rule.After,
			TerminationGracePeriod: &rule.DrainLimit,
			Action:                 cloudprovider.ReplaceNode,
		}
		if rule.Reboot {
			policy.Action = cloudprovider.RebootNode
		}
		policies = append(policies, policy)
	}
	// Core requires a fallback policy with no pattern. It uses that only if no other policy matches.
	fallback := policies[0]
	fallback.ReasonRegex = ""
	return append(policies, fallback)
}

// Reboot returns once UpCloud has accepted the restart. Core replaces a node that cannot be restarted.
func (p *CloudProvider) Reboot(ctx context.Context, claim *karpv1.NodeClaim, _ string, _ karpv1.DisruptionReason) error {
	member, err := nodeclaim.Member(claim)
	if err != nil {
		return cloudprovider.NewNodeRebootFailedError(err)
	}
	err = p.fleet.Reboot(ctx, member)
	if errors.Is(err, fleet.ErrStopped) || errors.Is(err, fault.NotFound) || errors.Is(err, fault.Denied) || errors.Is(err, fault.Invalid) {
		return cloudprovider.NewNodeRebootFailedError(err)
	}
	return err
}

package nodeclass

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
)

// Firewall translates spec.firewall alone, so that a mistake in another field does not leave nodes open.
// The policy is nil if the field is not set.
func Firewall(spec v1alpha2.UpCloudNodeClassSpec) (*firewall.Policy, []advice.Problem) {
	p := &parser{}
	policy := p.firewall(spec.Firewall)
	return policy, p.problems
}

func (p *parser) firewall(set *v1alpha2.Firewall) *firewall.Policy {
	if set == nil {
		return nil
	}
	policy := &firewall.Policy{}
	for i, rule := range set.Allow {
		field := fmt.Sprintf("firewall.allow[%d]", i)
		ports, err := firewall.ParsePorts(rule.Ports)
		p.check(field+".ports", err)
		source, err := firewall.ParseSource(rule.From)
		p.check(field+".from", err)
		protocol := firewall.Protocol(strings.ToLower(rule.Protocol))
		policy.Allow = append(policy.Allow, firewall.Allowed{Ports: ports, Protocol: cmp.Or(protocol, firewall.TCP), From: source})
	}
	return policy
}

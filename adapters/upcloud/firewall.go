package upcloud

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"strconv"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/openapi/upcloudapi"
)

// ListFirewallRules implements ports.Servers. It fails on a rule that it cannot read, which would be lost when the rules are replaced.
func (c *Client) ListFirewallRules(ctx context.Context, id server.ID) ([]firewall.Rule, error) {
	return read(ctx, c, byID("list firewall rules", id, c.api.ListFirewallRules), func(answer any) (rules []firewall.Rule, _ error) {
		entries, err := entriesOf(answer, "firewall_rules", "firewall_rule")
		for i, entry := range entries {
			rule, err := decodeWith(entry, toRule)
			if err != nil {
				return nil, fmt.Errorf("rule %d: %w", i+1, err)
			}
			rules = append(rules, rule)
		}
		return rules, err
	})
}

// ReplaceFirewallRules implements ports.Servers.
func (c *Client) ReplaceFirewallRules(ctx context.Context, id server.ID, rules []firewall.Rule) error {
	var request upcloudapi.ReplaceFirewallRulesRequest
	request.FirewallRules.FirewallRule = make([]upcloudapi.FirewallRule, len(rules))
	for i, rule := range rules {
		request.FirewallRules.FirewallRule[i] = fromRule(rule)
	}
	return c.write(ctx, withBody("replace firewall rules", id, request, c.api.ReplaceFirewallRules))
}

// SetFirewall implements ports.Servers.
func (c *Client) SetFirewall(ctx context.Context, id server.ID, on bool) error {
	var request upcloudapi.ModifyServerRequest
	request.Server.Firewall = "off"
	if on {
		request.Server.Firewall = "on"
	}
	return c.write(ctx, withBody("switch firewall", id, request, c.api.ModifyServer))
}

func toRule(wire upcloudapi.FirewallRule) (firewall.Rule, error) {
	source, sourceErr := toAddresses(wire.SourceAddressStart, wire.SourceAddressEnd)
	destination, destinationErr := toAddresses(wire.DestinationAddressStart, wire.DestinationAddressEnd)
	sourcePorts, sourcePortsErr := toPorts(wire.SourcePortStart, wire.SourcePortEnd)
	destinationPorts, destinationPortsErr := toPorts(wire.DestinationPortStart, wire.DestinationPortEnd)
	if cmp.Or(sourceErr, destinationErr, sourcePortsErr, destinationPortsErr) != nil || wire.Direction == "" || wire.Action == "" {
		return firewall.Rule{}, errMalformed
	}
	return firewall.Rule{
		Direction: firewall.Direction(wire.Direction), Action: firewall.Action(wire.Action),
		Family: firewall.Family(wire.Family), Protocol: firewall.Protocol(wire.Protocol), ICMPType: wire.IcmpType,
		Source: source, Destination: destination, SourcePorts: sourcePorts, DestinationPorts: destinationPorts, Comment: wire.Comment,
	}, nil
}

func toAddresses(start, end string) (firewall.Addresses, error) {
	if start == "" && end == "" {
		return firewall.Addresses{}, nil
	}
	first, firstErr := netip.ParseAddr(start)
	last, lastErr := netip.ParseAddr(end)
	return firewall.Addresses{First: first, Last: last}, cmp.Or(firstErr, lastErr)
}

func toPorts(start, end string) (firewall.Ports, error) {
	if start == "" && end == "" {
		return firewall.Ports{}, nil
	}
	return firewall.ParsePorts(start + "-" + end)
}

func fromRule(rule firewall.Rule) upcloudapi.FirewallRule {
	wire := upcloudapi.FirewallRule{
		Direction: string(rule.Direction), Action: string(rule.Action),
		Family: string(rule.Family), Protocol: string(rule.Protocol), IcmpType: rule.ICMPType, Comment: rule.Comment,
	}
	wire.SourceAddressStart, wire.SourceAddressEnd = fromAddresses(rule.Source)
	wire.DestinationAddressStart, wire.DestinationAddressEnd = fromAddresses(rule.Destination)
	wire.SourcePortStart, wire.SourcePortEnd = fromPorts(rule.SourcePorts)
	wire.DestinationPortStart, wire.DestinationPortEnd = fromPorts(rule.DestinationPorts)
	return wire
}

func fromAddresses(addresses firewall.Addresses) (start, end string) {
	if addresses == (firewall.Addresses{}) {
		return "", ""
	}
	return addresses.First.String(), addresses.Last.String()
}

func fromPorts(ports firewall.Ports) (start, end string) {
	if ports == (firewall.Ports{}) {
		return "", ""
	}
	return strconv.Itoa(int(ports.First)), strconv.Itoa(int(ports.Last))
}

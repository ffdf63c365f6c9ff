package smoketest

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
)

// firewallTimeout is twice what the controller waits for the rules.
const firewallTimeout = 2 * firewall.PropagationDelay

// repliesScript opens many connections, because each leaves the node from another port. It gets the address as arguments.
const repliesScript = `replies=pass
for try in $(seq 20); do nc -w 3 "$1" "$2" </dev/null >/dev/null || { replies=fail; break; }; done
echo ` + logMarker + ` replies $replies; sleep 900`

func (t *Test) tryFirewall(ctx context.Context) error {
	const replies = "replies to a pod's connections pass the firewall"
	ctx, cancel := context.WithTimeout(ctx, firewallTimeout)
	defer cancel()
	applied := t.await(ctx, step{phase: "apply the firewall", assumption: "UpCloud takes the firewall's rules", done: func() bool {
		t.readClaim(ctx)
		return nodeclaim.Firewall(&t.claim).Covered
	}})
	endpoint, err := url.Parse(t.controlPlane.Endpoint)
	switch {
	case !applied:
		t.report.Assumptions.Skip(replies, "the firewall is not on", "")
		return nil
	case !t.servesLogs:
		t.report.Assumptions.Skip(replies, "it is read from the logs", "")
		return nil
	case err != nil || endpoint.Host == "":
		t.report.Assumptions.Skip(replies, "the control plane's public address is not known", "")
		return nil
	}
	pod := t.newPod(t.Name()+"-replies", repliesScript, "sh", endpoint.Hostname(), cmp.Or(endpoint.Port(), "443"))
	if err := t.create(ctx, pod); err != nil {
		return err
	}
	t.check(replies, strings.Contains(t.awaitLogs(ctx, pod), "replies pass"),
		fmt.Sprintf("a connection to the control plane's public address failed, so replies may arrive outside ports %s", firewall.ReplyPorts()),
		"do not set spec.firewall until you know the ports that the network plugin masquerades to")
	return nil
}

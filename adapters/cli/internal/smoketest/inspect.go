package smoketest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/capacity"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/firewall"
)

// logsTimeout is long enough for a failing DNS lookup to time out.
const logsTimeout = time.Minute

func (t *Test) inspect(ctx context.Context) error {
	t.inspectServer(ctx)
	t.inspectNode(ctx)
	if err := t.tryVolume(ctx); err != nil {
		return err
	}
	return t.tryFirewall(ctx)
}

// awaitLogs returns the pod's logs once they have the marker, or what they have after logsTimeout.
func (t *Test) awaitLogs(ctx context.Context, pod *corev1.Pod) (output string) {
	_ = wait.PollUntilContextTimeout(ctx, time.Second, logsTimeout, true, func(ctx context.Context) (bool, error) {
		raw, err := t.Cluster.API.CoreV1().Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{}).DoRaw(ctx)
		if err == nil {
			output = string(raw)
		}
		return strings.Contains(output, logMarker), nil
	})
	return output
}

// check never quotes an error, which could name an address or a server.
func (t *Test) check(assumption string, passed bool, cause, fix string) {
	if passed {
		t.report.Assumptions.Pass(assumption, "")
	} else {
		t.report.Assumptions.Fail(assumption, cause, fix)
	}
}

func (t *Test) inspectServer(ctx context.Context) {
	member, _ := nodeclaim.Member(&t.claim) // It has launched.
	listed, err := t.UpCloud.ListServers(ctx, t.Owner.ServerOf(member.Claim))
	t.check("a server is found by its labels", err == nil && len(listed) == 1, "it was not listed", "the controller may create a second server if a response is lost")
	s, _ := t.UpCloud.GetServer(ctx, member.Server)
	_, labelled := t.Owner.RootDisk(s, member.Claim)
	t.check("a root disk keeps its labels", labelled, "it has none", "root disks would be left behind and still be billed")
	t.check("a server says when it was made", !s.Created.IsZero(), "it does not", "nodes will not be kept for their paid hour")
}

func (t *Test) inspectNode(ctx context.Context) {
	const logs, dns = "the control plane can read a pod's logs", "a pod can resolve a Service's name"
	var node corev1.Node
	_ = t.Cluster.Get(ctx, client.ObjectKey{Name: t.claim.Status.NodeName}, &node) // Each check then fails.
	predicted := t.Offer.Node.Allocatable()
	t.check("the node has the room that was predicted",
		node.Status.Allocatable.Cpu().MilliValue() >= predicted[capacity.CPU] && node.Status.Allocatable.Memory().Value() >= predicted[capacity.Memory],
		"it has less", "one server of each size may be wasted before the controller has observed its capacity")
	t.check("the template's kubelet is of the cluster's version", strings.HasPrefix(node.Status.NodeInfo.KubeletVersion, "v"+t.report.Kubernetes+"."),
		"it is "+node.Status.NodeInfo.KubeletVersion, "pin a template")
	if node.Name != "" && node.Status.DaemonEndpoints.KubeletEndpoint.Port == 0 {
		t.report.Assumptions.Skip(logs, "the node's kubelet serves no logs", "")
		t.report.Assumptions.Skip(dns, "it is read from the logs", "")
		return
	}
	output := t.awaitLogs(ctx, t.pod)
	t.servesLogs = strings.Contains(output, logMarker)
	t.check(logs, t.servesLogs, "none could be read", "kubectl logs and exec will not work on these nodes")
	if t.servesLogs {
		t.check(dns, strings.Contains(output, "dns works"), "it cannot", "check spec.kubelet.clusterDNS and the cluster's domain")
	} else {
		t.report.Assumptions.Skip(dns, "it is read from the logs", "")
	}
}

func (t *Test) inspectLeftovers(ctx context.Context) {
	member, err := nodeclaim.Member(&t.claim)
	if err != nil {
		return // No server was created.
	}
	_, serverErr := t.UpCloud.GetServer(ctx, member.Server)
	disks, disksErr := t.UpCloud.ListDisks(ctx, t.Owner.RootDiskOf(member.Claim))
	t.check("nothing is left on the bill", errors.Is(serverErr, fault.NotFound) && disksErr == nil && len(disks) == 0, "the server or its disk may still exist", "run `karpenter-upcloud cleanup`")
	if len(t.volume.persistentVolumes) > 0 {
		t.check("the volume is deleted with its claim", t.isVolumeDeletedInUpCloud(ctx), "it may still exist",
			"delete the storage "+strings.Join(slices.Sorted(maps.Keys(t.volume.persistentVolumes)), ", ")+" in UpCloud")
	}
}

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

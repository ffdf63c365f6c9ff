package testbed

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
)

// NodeGroup is a node group whose Nodes exist from the start.
type NodeGroup struct {
	upcloudtest.NodeGroup

	Count int
}

// TypicalNodeGroups is a small group, a larger one for applications, and a tainted one for databases.
func TypicalNodeGroups() []NodeGroup {
	return []NodeGroup{
		{upcloudtest.NodeGroup{Name: "system", Plan: "STARTER-2xCPU-4GB"}, 2},
		{upcloudtest.NodeGroup{Name: "app", Plan: "CLOUDNATIVE-4xCPU-8GB", Labels: map[string]string{"nodegroup": "app"}}, 3},
		{upcloudtest.NodeGroup{
			Name: "db", Plan: "CLOUDNATIVE-4xCPU-8GB", Labels: map[string]string{"nodegroup": "db"},
			Taints: []upcloudtest.Taint{{Key: "dedicated", Value: "db", Effect: string(corev1.TaintEffectNoSchedule)}},
		}, 1},
	}
}

// StartNodeGroups returns once their Nodes can run pods.
func (b *Testbed) StartNodeGroups(ctx context.Context, groups []NodeGroup) error {
	total := 0
	for _, group := range groups {
		b.Cloud.AddNodeGroup(group.NodeGroup)
		total += group.Count
		for range group.Count {
			if err := b.Cloud.AddNode(group.Name); err != nil {
				return err
			}
		}
	}
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		var nodes corev1.NodeList
		err := b.Client.List(ctx, &nodes)
		return len(slices.DeleteFunc(nodes.Items, isStarting)) == total, err
	})
}

func isStarting(node corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "node.") })
}

// joinNodeGroup registers a Node as UKS would: with the group's labels and taints, and the kubelet's default reserves.
func (b *Testbed) joinNodeGroup(ctx context.Context, server upcloudtest.Server) (*worker, error) {
	settings := kubelet.SettingsOf(b.Admin, map[string]string{
		"provider-id": "upcloud:////" + server.UUID, "cloud-provider": "external", "node-ip": server.Address("private").String(),
	})
	settings.Labels = server.NodeGroup.Labels
	for _, taint := range server.NodeGroup.Taints {
		settings.Config.RegisterWithTaints = append(settings.Config.RegisterWithTaints, corev1.Taint{Key: taint.Key, Value: taint.Value, Effect: corev1.TaintEffect(taint.Effect)})
	}
	node, err := kubelet.Register(ctx, settings, b.machine(server))
	return &worker{kubelet: node, startsAtBoot: true}, err
}

package drain

import (
	"context"
	"fmt"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// placeholderPods cost core more to evict than all the pods that a node can have.
var placeholderPods = slices.Repeat([]corev1.Pod{{Spec: corev1.PodSpec{Priority: new(int32(math.MaxInt32))}}}, 100)

// RankForScaleDown changes the list of a node's pods, by which core chooses the surplus nodes of a static NodePool.
// Core takes the nodes whose pods cost least to evict, and skips one whose pods cannot be listed.
func (g *Gate) RankForScaleDown(ctx context.Context, name string, pods *corev1.PodList) error {
	snapshot, err := g.snapshot(ctx)
	if err != nil {
		return err
	}
	node := snapshot.Node(name)
	switch {
	case node.LocalVolume != "" && !node.Unprotected:
		return fmt.Errorf("the node stays, because it holds the local volume %s", node.LocalVolume)
	case node.DoNotDisrupt || snapshot.Check(protection.Price, name).Blocker.Blocks():
		pods.Items = append(pods.Items, placeholderPods...)
	}
	return nil
}

package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// ourTaints returns the keys of the provider's taints on all nodes, without their prefix.
func (c *cluster) ourTaints() (keys []string) {
	var nodes corev1.NodeList
	c.must(c.Client.List(c.t.Context(), &nodes))
	for _, node := range nodes.Items {
		for _, taint := range node.Spec.Taints {
			if key, isOurs := strings.CutPrefix(taint.Key, v1alpha2.Group+"/"); isOurs {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

func TestSteeringEndsWithTheControllerOrByTheDocumentedCommand(t *testing.T) {
	// A batch is then five seconds.
	c := start(t, setup{Options: sandbox.Options{BillingPeriod: 5 * time.Minute}})
	c.applyClass("")
	c.applyPool(pool{})
	c.create(testbed.Job("large", time.Hour, "cpu=4", "memory=6Gi"))
	c.awaitRunning("large", 1)
	c.create(testbed.Deployment("web", 0, "cpu=10m"))
	isSteered := func() bool {
		keys := strings.Join(c.ourTaints(), " ")
		return strings.Contains(keys, "steering-1") && strings.Contains(keys, "reservation")
	}
	replicas := 0
	c.await("the node to be steered and restricted", func() bool {
		replicas++
		c.scale("web", replicas)
		c.awaitRunning("web", replicas)
		return isSteered()
	})
	assert.Len(t, c.bought(), 1, "the small pods are let onto the restricted node")

	c.must(c.controller.Stop())
	assert.Empty(t, c.ourTaints())

	c.startController()
	c.await("the taints to be back", isSteered)
	c.controller.Kill()
	c.runFromTheUpgradeGuide("untaint")
	assert.Empty(t, c.ourTaints())
	c.startController()
}

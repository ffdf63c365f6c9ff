package scenarios

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/sandbox"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

func TestNodesSmallerThanPredictedWasteOnlyOneServer(t *testing.T) {
	long(t)
	// A 4 GB plan is predicted to have 3,137 MiB for pods after the DaemonSets. Here it has 2,737 MiB.
	c := start(t, setup{Options: sandbox.Options{MemoryShare: 0.86}})
	c.applyClass("")
	c.applyPool(pool{spec: allAtOnce})
	c.create(testbed.Deployment("web", 1, "memory=3000Mi"))
	c.awaitRunning("web", 1)
	c.scale("web", 0)
	c.awaitNothingLeft()

	c.crash()
	c.scale("web", 1)

	c.awaitRunning("web", 1)
	assert.Equal(t, []string{"STARTER-1xCPU-4GB", "STARTER-2xCPU-8GB", "STARTER-2xCPU-8GB"}, c.bought())
}

func TestPodsThatFillTheLargestPlanGetOneServer(t *testing.T) {
	long(t)
	// Core packs only the pods that it sees together.
	c := start(t, setup{})
	c.create(testbed.Deployment("huge", 4, fmt.Sprintf("memory=%dMi", 512*1024*95/100/4)))
	c.await("all four to be pending", func() bool { return len(c.pods("huge", testbed.Unschedulable)) == 4 })
	c.applyClass("")
	c.applyPool(pool{})

	c.awaitRunning("huge", 4)

	assert.Equal(t, []string{"CLOUDNATIVE-80xCPU-512GB"}, c.bought())
}

func TestPodsSelectPlansByInstanceLabels(t *testing.T) {
	long(t)
	c := start(t, setup{})
	c.applyClass("planFilter: {includeDiscontinued: true}")
	c.applyPool(pool{spec: neverConsolidate, requirements: `
  {key: karpenter.k8s.upcloud/instance-cpu, operator: Gte, values: ["2"]}, {key: karpenter.k8s.upcloud/instance-cpu, operator: Lte, values: ["12"]}`})
	for i, want := range []struct {
		plan  string
		terms []corev1.NodeSelectorRequirement
	}{
		{"CLOUDNATIVE-12xCPU-24GB", []corev1.NodeSelectorRequirement{{Key: "karpenter.k8s.upcloud/instance-cpu", Operator: "Gt", Values: []string{"8"}}}},
		{"STARTER-2xCPU-2GB", []corev1.NodeSelectorRequirement{{Key: "karpenter.k8s.upcloud/instance-memory", Operator: "Lt", Values: []string{"4096"}}}},
		{"PREMIUM-2xCPU-8GB", []corev1.NodeSelectorRequirement{{Key: "karpenter.k8s.upcloud/instance-storage-size", Operator: "Gt", Values: []string{"80"}}}},
		{"2xCPU-4GB", []corev1.NodeSelectorRequirement{{Key: "karpenter.k8s.upcloud/instance-family", Operator: "In", Values: []string{"GENERALPURPOSE"}}}},
	} {
		d := testbed.Deployment(fmt.Sprint("web", i), 1, "cpu=100m")
		d.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: want.terms}}},
		}}
		c.create(d)
		assert.Equal(t, want.plan, c.node(c.awaitRunning(d.Name, 1)[0].Spec.NodeName).Labels[corev1.LabelInstanceTypeStable])
	}
	assert.Len(t, c.bought(), 4)
}

func TestANodeGetsAtMostFourteenBoundVolumes(t *testing.T) {
	long(t)
	c := start(t, setup{})
	release := c.Hold(testbed.UserData)
	c.create(testbed.Database(15))
	c.await("every volume to be bound", func() bool {
		var volumes corev1.PersistentVolumeClaimList
		c.must(c.Client.List(t.Context(), &volumes, client.InNamespace("default")))
		return len(slices.DeleteFunc(volumes.Items, func(v corev1.PersistentVolumeClaim) bool { return v.Status.Phase != corev1.ClaimBound })) == 15
	})
	c.applyClass("")
	c.applyPool(pool{spec: neverConsolidate})

	// No node has reported its volume limit yet, so core uses the provider's value.
	c.awaitClaims(karpv1.ConditionTypeLaunched, 2)
	release()

	c.awaitRunning("db", 15)
	assert.Len(t, c.bought(), 2)
}

package disruption_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// coreMethod returns one of the methods behind its rules. Core validates its commands at once.
func (env *environment) coreMethod(consolidationType string) coredisruption.Method {
	ofCore := env.Stack.Methods(env.Context)
	methods := env.methods(ofCore...)
	return methods[slices.IndexFunc(methods, func(m coredisruption.Method) bool { return m.ConsolidationType() == consolidationType })]
}

func TestRefusedCommandsDoNotHideTheNodesBehindThem(t *testing.T) {
	env := newEnvironment(t)
	add := func(name, plan string, age time.Duration) {
		env.AddNode(name, plan, age)
		pod := testenv.Replica(name, name, "cpu=100m")
		pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}}
		env.Create(pod)
	}
	// Core tries the expensive nodes first, and it is too late to replace them.
	for i := range 4 {
		add(fmt.Sprint("late", i), coretest.LargePlan, 56*time.Minute+time.Second)
	}
	add("in-time", "CLOUDNATIVE-4xCPU-8GB", 53*time.Minute)
	method := env.coreMethod("single")

	for range 4 {
		require.Empty(t, env.disrupted(method))
		env.Clock.Step(25 * time.Second)
	}

	assert.Equal(t, []string{"in-time"}, env.disrupted(method))
}

func TestARefusedNodeIsTriedAgainOnceNoOtherIsLeft(t *testing.T) {
	env := newEnvironment(t)
	env.driftedNode("STARTER-4xCPU-8GB")
	env.Pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "none"}
	env.Update(env.Pool)
	method := env.coreDrift()
	require.Empty(t, env.disrupted(method))
	env.Pool.Annotations = nil
	env.Update(env.Pool)

	env.Clock.Step(31 * time.Second)
	require.Empty(t, env.disrupted(method))

	assert.Equal(t, []string{"a"}, env.disrupted(method))
}

func TestARefusedCommandGivesItsReplicaBackToAStaticNodePool(t *testing.T) {
	env := newEnvironment(t)
	env.Pool.Spec.Replicas = new(int64(1))
	env.Update(env.Pool)
	env.Update(env.driftedNode("STARTER-4xCPU-8GB"))
	env.Waste(waste.BatchesToPause)

	method := coredisruption.NewStaticDrift(env.Client, env.Cluster, env.CoreProvisioner(), env.Provider, env.Recorder, env.Clock, nil)
	require.Empty(t, env.disrupted(env.wrap(method)))

	assert.EqualValues(t, 1, env.Cluster.NodePoolState.ReserveNodeCount(env.Pool.Name, 2, 1))
}

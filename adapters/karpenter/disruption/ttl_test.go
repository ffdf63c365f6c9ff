package disruption_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestOnlyAnEmptyNodeWhoseTTLHasRunOutIsRemoved(t *testing.T) {
	env := newEnvironment(t)
	env.config.TTL = 10 * time.Minute
	env.AddNode("expired", coretest.SmallPlan, 10*time.Minute)
	env.AddNode("young", coretest.SmallPlan, 9*time.Minute)
	env.AddNode("busy", coretest.SmallPlan, time.Hour)
	env.Create(testenv.Replica("web", "busy"))
	buffer := env.AddNode("buffer", coretest.SmallPlan, time.Hour)
	env.Cluster.UpdateBufferPodCounts(map[string]int{buffer.Status.ProviderID: 1})
	renewed := env.AddNode("renewed", coretest.SmallPlan, time.Hour)
	renewed.Annotations[v1alpha2.AnnotationTTLResetAt] = env.Clock.Now().Format(time.RFC3339)
	env.Update(renewed)
	method := env.wrap(emptiness())

	assert.Equal(t, []string{"expired"}, env.disrupted(method))
	assert.Len(t, env.Recorder.Messages("LifetimeOver"), 1)

	env.Clock.Step(10 * time.Minute)
	assert.ElementsMatch(t, []string{"expired", "young", "renewed"}, env.disrupted(method))

	env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "2"}}
	env.Update(env.Pool)
	assert.Len(t, env.disrupted(method), 2)
}

package disruption_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestAReplacementThatQuotaBlocksIsReported(t *testing.T) {
	for cores, events := range map[int]int{3: 1, 4: 0} {
		env := newEnvironment(t)
		env.AddNode("a", coretest.SmallPlan, 0)
		env.Create(testenv.Replica("web", "a", "cpu=1500m"))
		env.SetLimit("cores", cores)
		method := drift()
		method.findsNothing = true

		env.Disrupt(env.wrap(method))

		assert.Len(t, env.Recorder.Messages("NoHeadroom"), events, cores)
	}
}

func TestAStaticNodeIsReplacedOnlyIfAPlanIsAvailable(t *testing.T) {
	for cores, replaced := range map[int][]string{2: nil, 4: {"a"}} {
		env := newEnvironment(t)
		env.Pool.Spec.Replicas = new(int64(1))
		env.Update(env.Pool)
		env.AddNode("a", coretest.SmallPlan, 0)
		env.SetLimit("cores", cores)

		assert.Equal(t, replaced, env.disrupted(env.wrap(drift())), cores)
	}
}

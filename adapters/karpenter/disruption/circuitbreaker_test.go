package disruption_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func TestNothingIsDisruptedWhileTheTokenIsRefusedOrMostNodesAreDown(t *testing.T) {
	for cause, arrange := range map[string]func(*environment){
		"renew the token": func(env *environment) { env.RefusesToken = true },
		"most nodes are not Ready": func(env *environment) {
			env.Create(testenv.Node("group-1", corev1.ConditionUnknown), testenv.Node("group-2", corev1.ConditionUnknown))
		},
		"listing Nodes": func(env *environment) {
			failing := interceptor.NewClient(env.Client, testenv.FailingLists[*corev1.NodeList]())
			env.config.CircuitBreaker = disruption.NewCircuitBreaker(env.Accounts(), kube.NewHealth(failing, repair.Toleration(time.Hour)), env.Recorder)
		},
	} {
		env := newEnvironment(t)
		env.AddNode("a", coretest.SmallPlan, 0)
		arrange(env)

		assert.Empty(t, env.disrupted(env.wrap(drift())), cause)
		assert.Contains(t, strings.Join(env.Recorder.Messages("DisruptionPaused"), ""), cause)
	}
}

func TestANodeThatIsStillStartingIsNotRepaired(t *testing.T) {
	env := newEnvironment(t)
	env.AddNode("broken", coretest.SmallPlan, 0)
	starting := env.AddNode("starting", coretest.SmallPlan, 0)
	starting.StatusConditions().SetUnknown(karpv1.ConditionTypeInitialized)
	env.Update(starting)

	assert.Equal(t, []string{"broken"}, env.disrupted(env.wrap(repairMethod())))
}

package disruption_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

// hookedClock runs a function in place of the wait before a validation.
type hookedClock struct {
	clock.Clock

	duringWait func()
}

func (c *hookedClock) After(time.Duration) <-chan time.Time {
	c.duringWait()
	return time.After(0)
}

type rebalancingEnvironment struct {
	*environment

	claim *karpv1.NodeClaim
	clock *hookedClock
}

// newRebalancingEnvironment has one oversized node, whose paid hour ends in six minutes.
func newRebalancingEnvironment(t *testing.T) *rebalancingEnvironment {
	t.Helper()
	env := &rebalancingEnvironment{environment: newEnvironment(t)}
	env.clock = &hookedClock{Clock: env.Clock, duringWait: func() {}}
	env.config.Clock = env.clock
	env.config.Planner = env.Planner(provisioning.NoRefusals)
	env.claim = env.AddOversizedNode("large", 54*time.Minute)
	return env
}

// method is as a controller that has just started would have it.
func (env *rebalancingEnvironment) method() coredisruption.Method {
	return env.methods()[0]
}

func (env *rebalancingEnvironment) annotatePool(key, value string) {
	env.Pool.Annotations = labels.Merge(env.Pool.Annotations, labels.Set{key: value})
	env.Update(env.Pool)
}

func (env *rebalancingEnvironment) makeOld() {
	delete(env.claim.Annotations, v1alpha2.AnnotationRebalanceable)
	env.Update(env.claim)
}

func TestAMoveHoldsEveryPodOnCheaperNodes(t *testing.T) {
	env := newRebalancingEnvironment(t)

	commands := env.Disrupt(env.method())

	require.Len(t, commands, 1)
	assert.Equal(t, []string{"large"}, commands[0].SourceNodeNames())
	assert.Greater(t, len(commands[0].Replacements), 1)
	assert.Greater(t, commands[0].EstimatedSavings(), 0.2*commands[0].SourceCost())
	pods := 0
	for _, replacement := range commands[0].Replacements {
		pods += len(replacement.Pods)
	}
	assert.Equal(t, 4, pods)
	assert.Regexp(t, `^Replacing 1 × CLOUDNATIVE-16xCPU-64GB at \S+ EUR/hour with 4 × \S+, which saves \S+ EUR/hour$`, env.Recorder.Messages("Rebalancing")[0])
}

func TestWhatKeepsANodeFromBeingRebalanced(t *testing.T) {
	type environment = *rebalancingEnvironment
	editPool := func(edit func(*karpv1.NodePoolSpec)) func(environment) {
		return func(env environment) {
			edit(&env.Pool.Spec)
			env.Update(env.Pool)
		}
	}
	for name, arrange := range map[string]func(environment){
		"an older version launched it": environment.makeOld,
		"the pool opted out":           func(env environment) { env.annotatePool(v1alpha2.AnnotationRebalance, "false") },
		"a malformed annotation":       func(env environment) { env.annotatePool(v1alpha2.AnnotationRebalance, "yes") },
		"stock packing":                func(env environment) { env.annotatePool(v1alpha2.AnnotationPackForPrice, "false") },
		"WhenEmpty":                    editPool(func(s *karpv1.NodePoolSpec) { s.Disruption.ConsolidationPolicy = karpv1.ConsolidationPolicyWhenEmpty }),
		"a closed budget":              editPool(func(s *karpv1.NodePoolSpec) { s.Disruption.Budgets = []karpv1.Budget{{Nodes: "0"}} }),
		"a limit on nodes":             editPool(func(s *karpv1.NodePoolSpec) { s.Limits = karpv1.Limits{"nodes": resource.MustParse("1")} }),
		"quota":                        func(env environment) { env.SetLimit("cores", 18) },
		"a PodDisruptionBudget":        func(env environment) { env.BlockEvictions("web") },
		"a pod with no owner":          func(env environment) { env.Create(testenv.RunningPod("bare", "large", "cpu=10m")) },
		"a pause":                      func(env environment) { env.Waste(waste.BatchesToPause) },
		"a refused token":              func(env environment) { env.RefusesToken = true },
		"the hour has just begun":      func(env environment) { env.Clock.Step(10 * time.Minute) },
		"the hour is about to end":     func(env environment) { env.Clock.Step(4 * time.Minute) },
		"a PDB during the validation":  func(env environment) { env.clock.duringWait = func() { env.BlockEvictions("web") } },
		"a local volume without protection": func(env environment) {
			env.annotatePool(v1alpha2.AnnotationProtectWorkloads, "false")
			env.Create(testenv.LocalVolume("large"))
		},
		"consolidateAfter": func(env environment) {
			require.NoError(t, env.claim.StatusConditions().Clear(karpv1.ConditionTypeConsolidatable))
			env.Update(env.claim)
		},
		"do-not-disrupt": func(env environment) {
			pod := env.AddReplicas("job", "large", 1, "cpu=10m")[0]
			pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
			env.Update(pod)
		},
		"a pool over its limit":        editPool(func(s *karpv1.NodePoolSpec) { s.Limits = karpv1.Limits{"memory": resource.MustParse("48Gi")} }),
		"a local volume":               func(env environment) { env.Create(testenv.LocalVolume("large")) },
		"a Job":                        func(env environment) { env.Create(testenv.JobPod("build", "large")) },
		"its pods fit on another node": func(env environment) { env.AddNode("empty", coretest.LargePlan, time.Minute) },
	} {
		env := newRebalancingEnvironment(t)
		arrange(env)

		assert.Empty(t, env.disrupted(env.method()), name)
	}
}

func TestAnOlderNodeIsRebalancedOnceItsPoolOptsIn(t *testing.T) {
	env := newRebalancingEnvironment(t)
	env.makeOld()
	env.annotatePool(v1alpha2.AnnotationRebalance, "true")

	assert.Equal(t, []string{"large"}, env.disrupted(env.method()))
}

func TestANodeThatIsNotHeldIsRebalancedAtAnyTime(t *testing.T) {
	env := newRebalancingEnvironment(t)
	env.Clock.Step(10 * time.Minute)
	env.annotatePool(v1alpha2.AnnotationPaidHour, "false")

	assert.Equal(t, []string{"large"}, env.disrupted(env.method()))
}

func TestAMoveReplacesNoMoreNodesThanTheBudget(t *testing.T) {
	env := newRebalancingEnvironment(t)
	env.AddOversizedNode("second", 54*time.Minute)
	env.AddOversizedNode("third", 54*time.Minute)
	env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "2"}}
	env.Update(env.Pool)

	assert.Len(t, env.disrupted(env.method()), 2)
}

func TestAFailedMoveIsReportedAndBacksOffFromWhatIsStored(t *testing.T) {
	env := newRebalancingEnvironment(t)
	env.config.BillingPeriod = 0
	require.NotEmpty(t, env.disrupted(env.method()))
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKeyFromObject(env.claim), env.claim))
	env.Update(env.claim)
	assert.JSONEq(t, fmt.Sprintf(`{"attempts": 1, "until": %q}`, env.Clock.Now().Add(30*time.Minute).UTC().Format(time.RFC3339)),
		env.claim.Annotations["karpenter.k8s.upcloud/rebalance-back-off"])

	env.Clock.Step(29 * time.Minute)
	require.NoError(t, env.config.Moves.ReportOutcomes(env.Context))

	assert.Len(t, env.Recorder.Messages("RebalancingFailed"), 1)
	assert.Equal(t, []string{"0"}, env.meter.Counted(ports.RebalancingSavings, "amount"))
	assert.Empty(t, env.disrupted(env.method()))
	env.Clock.Step(time.Minute)
	assert.NotEmpty(t, env.disrupted(env.method()))
}

// endInQueue takes the environment's move through core's queue.
func (env *rebalancingEnvironment) endInQueue(t *testing.T, succeeded bool) coredisruption.Command {
	t.Helper()
	command := env.Disrupt(env.method())[0]
	env.Stack.Queue.ProviderIDToCommand[env.claim.Status.ProviderID] = &command
	env.Clock.Step(3 * time.Minute)
	env.reportTwice(t)
	require.Empty(t, env.Recorder.Messages("RebalancingFailed"), "a slow move has not ended")
	command.Succeeded = succeeded
	clear(env.Stack.Queue.ProviderIDToCommand)
	env.reportTwice(t)
	return command
}

func (env *rebalancingEnvironment) reportTwice(t *testing.T) {
	t.Helper()
	for range 2 {
		require.NoError(t, env.config.Moves.ReportOutcomes(env.Context))
	}
}

func TestAMoveThatCoresQueueGivesUpIsReportedOnce(t *testing.T) {
	env := newRebalancingEnvironment(t)

	env.endInQueue(t, false)

	assert.Len(t, env.Recorder.Messages("RebalancingFailed"), 1)
	assert.Equal(t, []string{"0"}, env.meter.Counted(ports.RebalancingSavings, "amount"))
}

func TestASavingIsReportedOnceTheOldNodeIsGoneAtThePricesOfWhatWasLaunched(t *testing.T) {
	for plan, reason := range map[string]string{coretest.SmallPlan: "Rebalanced", coretest.LargePlan: "RebalancingFailed"} {
		env := newRebalancingEnvironment(t)
		command := env.endInQueue(t, true)
		launched := env.AddNode("launched", plan, 0)
		launched.Annotations[v1alpha2.AnnotationReplaces] = command.Replacements[0].Annotations[v1alpha2.AnnotationReplaces]
		env.Update(launched)
		env.reportTwice(t)
		require.Empty(t, env.Recorder.Messages(reason), "the old node is still billed")

		require.NoError(t, env.Client.Delete(env.Context, env.claim))
		env.reportTwice(t)

		require.Len(t, env.Recorder.Messages(reason), 1)
		assert.Contains(t, env.Recorder.Messages(reason)[0], "with 1 × "+plan)
		counted := []string{"0"}
		if saving := nodeclaim.Rate(env.claim) - nodeclaim.Rate(launched); saving > 0 {
			counted = append(counted, fmt.Sprint(saving.PerHour()))
		}
		assert.Equal(t, counted, env.meter.Counted(ports.RebalancingSavings, "amount"))
	}
}

func TestAMoveBuysOnlyForThePodsThatSpareRoomDoesNotHold(t *testing.T) {
	env := newRebalancingEnvironment(t)
	env.AddNode("other", "CLOUDNATIVE-8xCPU-16GB", time.Minute)
	env.Create(testenv.JobPod("build", "other"))

	commands := env.Disrupt(env.method())

	require.Len(t, commands, 1)
	assert.Equal(t, []string{"large"}, commands[0].SourceNodeNames())
	assert.Len(t, commands[0].Replacements, 2, "two of the four pods fit on the other node")
}

// Core's loop has one goroutine, so an empty node whose time comes during a search would be billed for another hour.
func TestASearchEndsWhenAnEmptyNodeMayBeRemoved(t *testing.T) {
	for name, c := range map[string]struct{ paidTimeLeft, atLeast, atMost time.Duration }{
		"soon":           {3*time.Minute + 10*time.Second, 0, 30 * time.Second},
		"in a long time": {30 * time.Minute, 30 * time.Second, time.Minute},
	} {
		env := newRebalancingEnvironment(t)
		env.AddNode("empty", coretest.SmallPlan, time.Hour-c.paidTimeLeft)
		methods := env.methods(env.Stack.Methods(env.Context)[1])
		require.Empty(t, env.Disrupt(methods[0]), name)
		var allowed time.Duration
		env.BeforeList = func(ctx context.Context, _ client.ObjectList) error {
			if deadline, isSearch := ctx.Deadline(); isSearch && allowed == 0 {
				allowed = time.Until(deadline)
			}
			return nil
		}

		env.Disrupt(methods[1])

		assert.Greater(t, allowed, c.atLeast, name)
		assert.LessOrEqual(t, allowed, c.atMost, name)
	}
}

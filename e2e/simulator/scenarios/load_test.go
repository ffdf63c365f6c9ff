package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

const bestPlan = "STARTER-4xCPU-8GB"

// grow adds a replica of the Deployment "web" every four minutes.
func (s scene) grow(replicas int) {
	s.Create(testbed.Deployment("web", 0, "cpu=500m", "memory=800Mi"))
	for i := range replicas {
		s.Must(s.Scale(s.T.Context(), "web", i+1))
		time.Sleep(4 * time.Minute)
	}
}

func (s scene) karpenterNodes() []*corev1.Node {
	return lo.Filter(apiserver.List[*corev1.Node](s.API), func(node *corev1.Node, _ int) bool { return node.Labels[karpv1.NodePoolLabelKey] != "" })
}

func (s scene) plans() []string {
	return lo.Map(s.karpenterNodes(), func(node *corev1.Node, _ int) string { return node.Labels[corev1.LabelInstanceTypeStable] })
}

// nodesWithTaint counts the nodes that have a taint whose key begins so.
func (s scene) nodesWithTaint(prefix string) int {
	return lo.CountBy(s.karpenterNodes(), func(node *corev1.Node) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, prefix) })
	})
}

func TestAGrowingLoadGetsRoomForItsNextPods(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.grow(12)

		assert.Contains(s.T, s.plans(), bestPlan)
		assert.Less(s.T, s.Purchases(), 8, "each pod would buy a server of its own")
		assert.Regexp(s.T, bestPlan+` at .*: larger than the \S+ at \S+ EUR/hour that its pods need; it has room for \d expected pods`, strings.Join(s.events("PlanChosen"), "\n"))
	})
}

func TestPodsThatCannotShareANodeGetNoRoomForOthers(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.WithHostPort(testbed.Deployment("runner", 0, "cpu=500m", "memory=800Mi"), 8080))
		for i := range 10 {
			s.Must(s.Scale(s.T.Context(), "runner", i+1))
			time.Sleep(4 * time.Minute)
		}

		assert.Len(s.T, lo.Uniq(s.plans()), 1)
	})
}

func TestPodsThatComeOneAtATimeKeepTheirSmallPlan(t *testing.T) {
	play(t, setup{}, func(s scene) {
		for i := range 20 {
			s.Create(testbed.Job(fmt.Sprint("cron-", i), time.Minute, "cpu=500m", "memory=800Mi"))
			time.Sleep(7 * time.Minute)
		}

		assert.Greater(s.T, s.Purchases(), 1)
		assert.NotContains(s.T, strings.Join(s.events("PlanChosen"), "\n"), "expected pod")
	})
}

func TestPackForPriceFalseTurnsTheRulesOff(t *testing.T) {
	play(t, withPool(func(pool *karpv1.NodePool) {
		pool.Annotations = map[string]string{v1alpha2.AnnotationPackForPrice: "false"}
	}), func(s scene) {
		s.grow(8)

		assert.Equal(s.T, 8, s.Purchases())
		assert.Zero(s.T, s.nodesWithTaint(v1alpha2.TaintSteering))
	})
}

func TestRoomForExpectedPodsStaysWithinTheSpendLimit(t *testing.T) {
	play(t, withPool(func(pool *karpv1.NodePool) {
		pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "0.05"}
	}), func(s scene) {
		s.grow(8)

		assert.LessOrEqual(s.T, s.Cloud.Bill().CentsPerHour, 5.0)
		assert.GreaterOrEqual(s.T, len(s.Serving("web")), 5)
	})
}

func TestRoomIsKeptForARecentPeakThroughAKillAndThenGivenUp(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("web", 14, "cpu=500m", "memory=800Mi"))
		time.Sleep(40 * time.Minute)
		require.Equal(s.T, []string{bestPlan, bestPlan}, s.plans())
		s.Must(s.Scale(s.T.Context(), "web", 6))
		time.Sleep(time.Minute)
		require.Len(s.T, s.NodesOf("web"), 2)
		s.KillController()
		s.StartController()

		time.Sleep(time.Hour)
		assert.Len(s.T, s.plans(), 2)
		assert.Contains(s.T, strings.Join(s.events("NotWorthMoving"), "\n"), "needed its room at a recent peak")

		time.Sleep(25 * time.Minute)
		assert.Len(s.T, s.plans(), 1)
	})
}

// runJobs starts a short Job now, and again after each interval.
func (s scene) runJobs(count int, interval time.Duration, requests ...string) {
	for i := range count {
		s.Create(testbed.Job(fmt.Sprint("cron-", i), 5*time.Minute, requests...))
		time.Sleep(interval)
	}
}

func TestOrdinaryNodesAreNotKeptForThePeakOfAJobThatTheyCannotHold(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("web", 14, "cpu=500m", "memory=800Mi"))
		time.Sleep(10 * time.Minute)
		s.Must(s.Scale(s.T.Context(), "web", 6))
		time.Sleep(time.Minute)
		require.Len(s.T, s.NodesOf("web"), 2)

		s.runJobs(6, 30*time.Minute, "cpu=1", "memory=100Gi")

		assert.Equal(s.T, 1, lo.Count(s.plans(), bestPlan))
	})
}

func TestASmallCronJobDoesNotKeepAFleetFromAMoveInSteps(t *testing.T) {
	play(t, withPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements = onlyPlan("STARTER-2xCPU-4GB") }), func(s scene) {
		s.Create(testbed.Deployment("web", 3, "cpu=1100m", "memory=2Gi"))
		s.awaitServing("web", 3, boot)
		apiserver.Edit(s.API, cluster.Admin, s.pool("default"), func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Requirements[0].Values = append(pool.Spec.Template.Spec.Requirements[0].Values, bestPlan)
		})

		s.runJobs(32, 15*time.Minute, "cpu=10m", "memory=20Mi")

		assert.Equal(s.T, []string{bestPlan}, s.plans())
		assert.Equal(s.T, 4, s.Purchases())
	})
}

func TestAPodIsNotMovedOntoAnEqualNodeThatWouldHaveLeft(t *testing.T) {
	play(t, withPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements = onlyPlan(bestPlan) }), func(s scene) {
		s.Create(testbed.Deployment("web", 2, "cpu=500m"))
		time.Sleep(70 * time.Minute)
		node := s.NodesOf("web")
		s.Create(testbed.Job("report", time.Minute, "cpu=3"))

		time.Sleep(80 * time.Minute)

		assert.Equal(s.T, node, s.NodesOf("web"))
		assert.Len(s.T, s.plans(), 1)
	})
}

func onlyPlan(plan string) []karpv1.NodeSelectorRequirementWithMinValues {
	return []karpv1.NodeSelectorRequirementWithMinValues{{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpIn, Values: []string{plan}}}
}

// steered leaves the nodes of a changing load half empty, so that they have steering taints.
func (s scene) steered() {
	s.T.Helper()
	s.grow(12)
	s.Must(s.Scale(s.T.Context(), "web", 4))
	time.Sleep(10 * time.Second)
	require.Positive(s.T, s.nodesWithTaint(v1alpha2.TaintSteering))
}

func TestSteeringBuysNoServerAndLeavesNoPodPending(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.steered()
		bought := s.Purchases()

		// The last pod fits nowhere, so core's scheduler runs while the taints are there.
		s.Create(testbed.Deployment("impossible", 1, "cpu=1000"))
		s.Must(s.Scale(s.T.Context(), "web", 12))

		s.awaitServing("web", 12, 5*time.Second)
		time.Sleep(time.Minute)
		assert.Equal(s.T, bought, s.Purchases())
	})
}

func TestSteeringGivesWayToPreferences(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.steered()
		spread := testbed.Deployment("spread", 1, "cpu=10m")
		spread.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{
				{Weight: 100, PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: spread.Spec.Selector}},
			},
		}}

		s.Create(spread)
		time.Sleep(5 * time.Second)
		s.Must(s.Scale(s.T.Context(), "spread", 3))

		s.awaitServing("spread", 3, 5*time.Second)
		assert.Len(s.T, s.NodesOf("spread"), 3)
		assert.Zero(s.T, s.nodesWithTaint(v1alpha2.TaintSteering))
	})
}

func TestTheNextControllerRemovesTheSteeringThatACrashHasLeft(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.steered()
		s.KillController()
		s.annotatePool("default", v1alpha2.AnnotationPackForPrice, "false")
		require.Positive(s.T, s.nodesWithTaint(v1alpha2.TaintSteering))

		s.StartController()

		s.Await(30*time.Second, "no node is steered", func() bool { return s.nodesWithTaint(v1alpha2.TaintSteering) == 0 })
	})
}

func TestAMoveThatTheBudgetIsTooSmallForProceedsInSteps(t *testing.T) {
	play(t, withPool(func(pool *karpv1.NodePool) { pool.Spec.Template.Spec.Requirements = onlyPlan("STARTER-2xCPU-4GB") }), func(s scene) {
		s.Create(testbed.Deployment("web", 3, "cpu=1100m", "memory=2Gi"))
		s.awaitServing("web", 3, boot)
		require.Len(s.T, s.plans(), 3)

		apiserver.Edit(s.API, cluster.Admin, s.pool("default"), func(pool *karpv1.NodePool) {
			pool.Spec.Template.Spec.Requirements[0].Values = append(pool.Spec.Template.Spec.Requirements[0].Values, bestPlan)
		})

		s.Await(6*time.Hour, "the saving is reported", func() bool {
			leaving := lo.Filter(s.NodesOf("web"), func(name string, _ int) bool { return isDisrupted(s.node(name)) })
			require.LessOrEqual(s.T, len(leaving), 1, "the budget")
			return len(s.events("Rebalanced")) > 0
		})
		assert.Equal(s.T, []string{bestPlan}, s.plans())
		assert.Equal(s.T, 4, s.Purchases())
		assert.Equal(s.T, []string{fmt.Sprintf("Replaced 3 × STARTER-2xCPU-4GB at 0.0536 EUR/hour with 1 × %s, which saves 0.0238 EUR/hour", bestPlan)}, s.events("Rebalanced"))
	})
}

func isDisrupted(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == karpv1.DisruptedTaintKey })
}

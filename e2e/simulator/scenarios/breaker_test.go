package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

func (s scene) showsAPause() bool {
	return s.pool("default").DeepCopy().StatusConditions().Get(v1alpha2.ConditionLaunchesAllowed).IsFalse()
}

// assertPausedAfterThree waits for the pause, and then through most of it.
func (s scene) assertPausedAfterThree(within time.Duration) {
	s.T.Helper()
	s.Await(within, "launches are paused", s.showsAPause)
	time.Sleep(9 * time.Minute)
	assert.Equal(s.T, 3, s.Purchases())
}

func (s scene) taint(node *corev1.Node, effect corev1.TaintEffect) {
	apiserver.Edit(s.API, cluster.Admin, node, func(node *corev1.Node) {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: "agent", Effect: effect})
	})
}

func TestOurOwnCordonForADaemonSetWastesNothing(t *testing.T) {
	agent := testbed.DaemonSet("agent", "cpu=100m")
	agent.Spec.Template.Spec.Tolerations = nil
	play(t, setup{Manifests: replay.Manifests{DaemonSets: []*appsv1.DaemonSet{agent}}}, func(s scene) {
		for i := range 4 {
			s.Create(testbed.Deployment(fmt.Sprint("app", i), 14, "cpu=3400m"))
			s.AwaitNoPendingPod()
		}

		assert.Empty(s.T, s.events("PurchaseWasted"))
		assert.Equal(s.T, 4*14, s.Purchases())
	})
}

func TestDrainsByHandWasteNothing(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("web", 1, "cpu=1"))
		for range 4 {
			s.awaitServing("web", 1, boot)
			s.Must(s.Drain(s.T.Context(), s.NodesOf("web")[0]))
			time.Sleep(time.Second)
		}

		s.awaitServing("web", 1, boot)
		assert.Empty(s.T, s.events("PurchaseWasted"))
	})
}

func TestOneWorkloadsTroublePausesItAloneUntilItIsGone(t *testing.T) {
	avoidsLabel := func(spec *corev1.PodSpec) {
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "agent", Operator: corev1.NodeSelectorOpDoesNotExist}}}
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
	play(t, setup{}, func(s scene) {
		s.onEachNode(0, func(node *corev1.Node) {
			apiserver.Edit(s.API, cluster.Admin, node, func(node *corev1.Node) { node.Labels["agent"] = "true" })
		})
		picky := testbed.Deployment("picky", 1, "cpu=1")
		avoidsLabel(&picky.Spec.Template.Spec)
		s.Create(picky)
		s.Await(4*boot, "launches are paused", s.showsAPause)
		assert.Equal(s.T, 3, s.Purchases())

		s.Create(testbed.Deployment("web", 1, "cpu=3"))
		s.awaitServing("web", 1, boot)

		assert.Equal(s.T, 4, s.Purchases())
		s.API.Delete(cluster.Admin, picky)
		s.Await(30*time.Second, "the pause has ended", func() bool { return !s.showsAPause() })
	})
}

func TestAStaticNodePoolWhoseServersStopIsPaused(t *testing.T) {
	play(t, withPool(func(pool *karpv1.NodePool) { pool.Spec.Replicas = new(int64(1)) }), func(s scene) {
		s.onEachNode(time.Minute, func(node *corev1.Node) { s.stopServer(node.Name) })

		s.assertPausedAfterThree(20 * time.Minute)
	})
}

func TestACapacityBufferWhoseNodesGetATaintIsPaused(t *testing.T) {
	play(t, setup{env: map[string]string{"FEATURE_GATES": "CapacityBuffer=true"}}, func(s scene) {
		s.onEachNode(5*time.Second, func(node *corev1.Node) { s.taint(node, corev1.TaintEffectNoSchedule) })
		room := testbed.Deployment("room", 1, "cpu=1")
		s.Create(&corev1.PodTemplate{ObjectMeta: room.ObjectMeta, Template: room.Spec.Template})
		s.Must(s.Apply(s.T.Context(), `{apiVersion: autoscaling.x-k8s.io/v1beta1, kind: CapacityBuffer, metadata: {name: room}, spec: {replicas: 1, podTemplateRef: {name: room}}}`))

		s.assertPausedAfterThree(20 * time.Minute)
	})
}

func TestALoopOfServersThatEachLastAQuarterOfAnHourIsPaused(t *testing.T) {
	t.Parallel()
	const life = 15 * time.Minute
	for name, c := range map[string]struct {
		with setup
		end  func(scene, *corev1.Node)
	}{
		"stopped":  {end: func(s scene, node *corev1.Node) { s.stopServer(node.Name) }},
		"evicting": {end: func(s scene, node *corev1.Node) { s.taint(node, corev1.TaintEffectNoExecute) }},
		"expired": {
			with: withPool(func(pool *karpv1.NodePool) {
				pool.Spec.Template.Spec.ExpireAfter = karpv1.MustParseNillableDuration("20m")
			}),
			end: func(scene, *corev1.Node) {},
		},
	} {
		t.Run(name, func(t *testing.T) {
			play(t, c.with, func(s scene) {
				s.onEachNode(life, func(node *corev1.Node) { c.end(s, node) })
				s.Create(testbed.Deployment("web", 1, "cpu=1"))

				s.assertPausedAfterThree(70 * time.Minute)
			})
		})
	}
}

func TestYoungServersThatFailTogetherPauseNothing(t *testing.T) {
	t.Parallel()
	for name, fail := range map[string]func(scene, string){
		"stopped":  scene.stopServer,
		"evicting": func(s scene, node string) { s.taint(s.node(node), corev1.TaintEffectNoExecute) },
	} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{}, func(s scene) {
				for i := range 4 {
					s.Create(testbed.Deployment(fmt.Sprint("app", i), 1, "cpu=3"))
					s.AwaitNoPendingPod()
				}

				for i := range 3 {
					fail(s, s.NodesOf(fmt.Sprint("app", i))[0])
					time.Sleep(15 * time.Second)
				}

				time.Sleep(2 * boot)
				assert.False(s.T, s.showsAPause())
				assert.Len(s.T, s.Serving("app2"), 1)
			})
		})
	}
}

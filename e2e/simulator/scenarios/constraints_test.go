package scenarios

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

func preferApart(d *appsv1.Deployment) *appsv1.Deployment {
	term := corev1.PodAffinityTerm{TopologyKey: corev1.LabelHostname, LabelSelector: d.Spec.Selector}
	d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}},
	}}
	return d
}

func preferSpread(d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Template.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: d.Spec.Selector},
	}
	return d
}

// beside requires a node that has a pod of the other Deployment.
func beside(other, d *appsv1.Deployment) *appsv1.Deployment {
	d.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: other.Spec.Selector}},
	}}
	return d
}

func volumeClaim(name string) *corev1.PersistentVolumeClaim {
	claim := testbed.Database(1).Spec.VolumeClaimTemplates[0]
	claim.ObjectMeta = metav1.ObjectMeta{Namespace: corev1.NamespaceDefault, Name: name}
	return &claim
}

func mounting(claim string, d *appsv1.Deployment) *appsv1.Deployment {
	source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim}}
	d.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
	return d
}

func (s scene) awaitNoDriftedNode(before []string) {
	s.T.Helper()
	s.Await(time.Hour, "the drifted nodes are gone", func() bool {
		return !slices.ContainsFunc(before, func(name string) bool { return s.node(name) != nil })
	})
}

func TestReplicasThatPreferToBeApartAreSoAtLaunchAndAfterEveryMove(t *testing.T) {
	t.Parallel()
	for name, prefer := range map[string]func(*appsv1.Deployment) *appsv1.Deployment{"anti-affinity": preferApart, "spread": preferSpread} {
		t.Run(name, func(t *testing.T) {
			play(t, withLimits("cpu=64", "memory=256Gi"), func(s scene) {
				// Any one node has room for all three.
				s.Create(prefer(testbed.Deployment("db", 3, "cpu=100m", "memory=64Mi")))
				s.AwaitNoPendingPod()
				assert.Len(s.T, s.NodesOf("db"), 3, "at launch")

				before := s.NodesOf("db")
				s.driftAllNodes()
				s.awaitNoDriftedNode(before)
				assert.Len(s.T, s.NodesOf("db"), 3, "after drift")

				apiserver.Edit(s.API, cluster.Admin, s.pool("default"), func(pool *karpv1.NodePool) { pool.Spec.Limits = karpv1.Limits(testbed.Resources("cpu=2")) })
				time.Sleep(2 * time.Hour)
				assert.Len(s.T, s.NodesOf("db"), 3, "at a limit, where core drops the preference")
			})
		})
	}
}

func TestReplicasThatShareAVolumeGetOneNodeAmongPodsOfTheSameSize(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(volumeClaim("media"), mounting("media", testbed.Deployment("cms", 2, "cpu=1700m", "memory=2Gi")))
		s.Create(testbed.Deployment("api", 2, "cpu=1700m", "memory=2Gi"))

		s.awaitServing("cms", 2, boot+time.Minute)
		assert.Len(s.T, s.NodesOf("cms"), 1)
	})
}

func TestPodsThatShareAVolumeGetOneNodeAtLaunchAndAfterDrift(t *testing.T) {
	t.Parallel()
	for name, sizes := range map[string][2]string{"alike": {"cpu=1800m", "cpu=1800m"}, "different": {"cpu=3", "cpu=600m"}} {
		t.Run(name, func(t *testing.T) {
			play(t, withLimits("cpu=32"), func(s scene) {
				s.Create(volumeClaim("media"), mounting("media", testbed.Deployment("cms", 1, sizes[0])), mounting("media", testbed.Deployment("resizer", 1, sizes[1])),
					testbed.Deployment("api", 2, "cpu=1700m"))
				s.awaitServing("cms", 1, boot)
				s.awaitServing("resizer", 1, time.Minute)
				before := s.NodesOf("cms")

				s.driftAllNodes()

				s.awaitNoDriftedNode(before)
				s.awaitServing("cms", 1, time.Minute)
				s.awaitServing("resizer", 1, time.Minute)
			})
		})
	}
}

func TestASmallPodThatSharesAVolumeIsNotPlannedAloneForANodeThatIsStarting(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("large", 1, "cpu=2500m"), testbed.Deployment("other", 1, "cpu=2600m"))
		time.Sleep(30 * time.Second)

		s.Create(volumeClaim("media"), mounting("media", testbed.Deployment("cms", 1, "cpu=3")), mounting("media", testbed.Deployment("resizer", 1, "cpu=300m")))

		s.Await(boot, "a node is bought for them", func() bool { return s.Purchases() == 3 })
		claims := apiserver.List[*karpv1.NodeClaim](s.API)
		newest := lo.MaxBy(claims, func(a, b *karpv1.NodeClaim) bool { return a.CreationTimestamp.After(b.CreationTimestamp.Time) })
		assert.Greater(s.T, newest.Spec.Resources.Requests.Cpu().MilliValue(), int64(3600))
	})
}

func TestANodeStaysWhileAnotherCouldPartItsPods(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(volumeClaim("media"), mounting("media", testbed.Deployment("cache", 1, "cpu=300m")), mounting("media", testbed.Deployment("app", 1, "cpu=3")))
		s.AwaitNoPendingPod()
		kept := testbed.Deployment("kept", 1, "cpu=1")
		kept.Spec.Template.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
		s.Create(kept)
		s.AwaitNoPendingPod()

		s.driftAllNodes()
		time.Sleep(20 * time.Minute)

		assert.Equal(s.T, s.NodesOf("cache"), s.NodesOf("app"))
		assert.Contains(s.T, strings.Join(s.events("DisruptionBlocked"), "\n"), "must share a node with other pods")
	})
}

func TestASmallPodThatFollowsALargeOneBlocksNoDrift(t *testing.T) {
	play(t, setup{}, func(s scene) {
		db := testbed.Deployment("db", 1, "cpu=3")
		s.Create(db, beside(db, testbed.Deployment("exporter", 1, "cpu=100m")), testbed.Deployment("other", 1, "cpu=3"))
		s.AwaitNoPendingPod()
		before := s.NodesOf("db")

		s.driftAllNodes()

		s.awaitNoDriftedNode(before)
		s.awaitServing("exporter", 1, time.Minute)
		assert.Equal(s.T, s.NodesOf("db"), s.NodesOf("exporter"))
	})
}

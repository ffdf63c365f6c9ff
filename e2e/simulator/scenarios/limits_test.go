package scenarios

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/kubelet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/replay"
)

func TestAnUrgentPodGetsItsNodeBeforeTheFillersOfItsBatch(t *testing.T) {
	play(t, withLimits("cpu=8"), func(s scene) {
		s.Create(testbed.Deployment("database", 1, "cpu=4", "memory=4Gi"), withPriority(filler, testbed.Deployment("batch", 12, "cpu=1700m", "memory=512Mi")))

		s.awaitServing("database", 1, boot)
		s.awaitServing("batch", 2, time.Minute)
	})
}

func TestAnUrgentPodGetsANodeThatIsStillStartingForFillers(t *testing.T) {
	play(t, withLimits("cpu=8"), func(s scene) {
		s.Create(testbed.Deployment("large", 1, "cpu=3400m"), testbed.Deployment("small", 5, "cpu=650m"))
		time.Sleep(30 * time.Second)

		s.Create(withPriority(patient, testbed.Deployment("database", 1, "cpu=1")))

		s.awaitServing("database", 1, boot)
	})
}

// services can each run on one node of two cores, and leave no room there for a pod of the backlog.
var services = map[string]func() client.Object{
	"a Deployment": func() client.Object { return testbed.Deployment("service", 1, "cpu=1200m") },
	"a pod that may be evicted": func() client.Object {
		d := testbed.Deployment("service", 1, "cpu=1200m")
		d.Spec.Template.Annotations = map[string]string{v1alpha2.AnnotationSafeToEvict: "true"}
		return d
	},
	"a StatefulSet": func() client.Object {
		d := testbed.Deployment("service", 1, "cpu=1200m")
		d.Spec.Template.Annotations = map[string]string{v1alpha2.AnnotationSafeToEvict: "true"}
		return &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
	},
}

// moves each take the service off its node, where a pod of the Deployment "cache" also runs.
var moves = map[string]func(scene){
	"rebalancing": scene.removeCache,
	"consolidation": func(s scene) {
		s.annotatePool("default", v1alpha2.AnnotationRebalance, "false")
		s.removeCache()
	},
	"drift": scene.driftAllNodes,
	"drift and a restart": func(s scene) {
		s.driftAllNodes()
		s.Await(time.Minute, "a replacement is bought", func() bool { return s.Purchases() == 2 })
		time.Sleep(20 * time.Second)
		s.KillController()
		time.Sleep(3 * time.Minute)
		s.StartController()
	},
	"a stopped server": func(s scene) { s.stopServer(s.NodesOf("service")[0]) },
}

func (s scene) removeCache() { s.Must(s.Scale(s.T.Context(), "cache", 0)) }

func TestABacklogNeverTakesTheReplacementOfARunningService(t *testing.T) {
	t.Parallel()
	for moveName, move := range moves {
		for serviceName, service := range services {
			for limit, with := range map[string]setup{"limits.cpu": withLimits("cpu=2"), "spend limit": {}} {
				t.Run(moveName+"/"+serviceName+"/"+limit, func(t *testing.T) {
					play(t, with, func(s scene) { s.moveBesideABacklog(service(), move, len(with.NodePools) == 0) })
				})
			}
		}
	}
}

func (s scene) moveBesideABacklog(service client.Object, move func(scene), limitsSpend bool) {
	s.Create(service, testbed.Deployment("cache", 1, "cpu=100m", "memory=5Gi"))
	s.AwaitNoPendingPod()
	first := s.NodesOf("service")[0]
	limit := s.Cloud.Bill().CentsPerHour
	if limitsSpend {
		limit = s.limitSpendToPresentBill()
	}
	s.Create(withPriority(patient, testbed.Deployment("backlog", 6, "cpu=1")))
	time.Sleep(time.Minute)

	move(s)

	s.Await(time.Hour, "the service has left its node", func() bool { return len(s.NodesOf("service")) == 0 || s.NodesOf("service")[0] != first })
	s.awaitServing("service", 1, 2*boot)
	s.Await(time.Hour, "the first node is gone", func() bool { return s.node(first) == nil })
	time.Sleep(2 * time.Minute)
	assert.Len(s.T, s.Serving("service"), 1)
	assert.LessOrEqual(s.T, s.Cloud.Bill().CentsPerHour, limit)
}

func TestTheAllowanceForAStoppedServerGoesToItsPodsAndNotToAnotherNodePool(t *testing.T) {
	pools := []*karpv1.NodePool{replay.PlainPool("default", "default"), replay.PlainPool("batch", "default")}
	with := setup{Manifests: replay.Manifests{NodePools: pools}, env: map[string]string{"UPCLOUD_SPEND_LIMIT": "0.05"}}
	play(t, with, func(s scene) {
		s.Create(testbed.InPool(testbed.Deployment("service", 1, "cpu=3"), "default"))
		s.AwaitNoPendingPod()
		s.Create(testbed.InPool(testbed.Deployment("backlog", 40, "cpu=500m"), "batch"))
		time.Sleep(2 * boot)
		ofBacklog := len(s.Serving("backlog"))

		s.stopServer(s.NodesOf("service")[0])

		s.awaitServing("service", 0, 2*time.Minute)
		s.awaitServing("service", 1, 2*boot)
		assert.Len(s.T, s.Serving("backlog"), ofBacklog)
	})
}

func TestAReplacementThatIsGivenUpDoesNotKeepTheUseAboveTheLimit(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("service", 1, "cpu=1200m"))
		s.AwaitNoPendingPod()
		limit := s.limitSpendToPresentBill()
		s.Create(testbed.Deployment("backlog", 6, "cpu=1"))
		s.driftAllNodes()
		s.Await(time.Minute, "a replacement is bought", func() bool { return s.Purchases() == 2 })

		apiserver.Edit(s.API, cluster.Admin, s.Serving("service")[0], func(pod *corev1.Pod) {
			metav1.SetMetaDataAnnotation(&pod.ObjectMeta, karpv1.DoNotDisruptAnnotationKey, "true")
		})

		s.Await(time.Hour, "the bill is within the limit", func() bool { return s.Cloud.Bill().CentsPerHour <= limit })
		assert.Len(s.T, s.Serving("service"), 1)
	})
}

func TestAStatefulSetThatStartsItsPodsInOrderKeepsItsReplacement(t *testing.T) {
	play(t, withLimits("cpu=4"), func(s scene) {
		d := testbed.Deployment("db", 3, "cpu=1100m")
		d.Spec.Template.Annotations = map[string]string{v1alpha2.AnnotationSafeToEvict: "true", kubelet.ReadyAfterAnnotation: "2m"}
		db := &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{Replicas: d.Spec.Replicas, Selector: d.Spec.Selector, Template: d.Spec.Template}}
		s.Create(testbed.Deployment("placeholder", 1, "cpu=3400m"))
		s.AwaitNoPendingPod()
		s.Must(s.Scale(s.T.Context(), "placeholder", 0))
		s.Create(db)
		s.awaitServing("db", 3, 10*time.Minute)
		s.Create(testbed.Deployment("backlog", 6, "cpu=1"))
		before := s.NodesOf("db")

		s.driftAllNodes()

		s.awaitNoDriftedNode(before)
		s.awaitServing("db", 3, 10*time.Minute)
	})
}

package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
)

func TestAppliedPodsAreNotPatchedAndBuyNoExtraServer(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("web", 6, "cpu=1100m"), testbed.Deployment("large", 2, "cpu=3400m"))
		for name, size := range map[string]string{"notebook": "cpu=3500m", "loader": "cpu=3"} {
			template := testbed.Deployment(name, 1, size).Spec.Template
			template.Namespace = corev1.NamespaceDefault
			template.Name = name
			template.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}
			s.Create(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})
		}
		time.Sleep(time.Minute)
		planned := s.Purchases()

		s.AwaitNoPendingPod()

		assert.Equal(s.T, planned, s.Purchases())
		assert.EqualValues(s.T, 1, s.Serving("notebook")[0].Generation)
		assert.EqualValues(s.T, 1, s.Serving("loader")[0].Generation)
		assert.EqualValues(s.T, 2, s.Serving("web")[0].Generation)
	})
}

func TestPodsThatAnotherSchedulerHoldsBackKeepNoServer(t *testing.T) {
	play(t, setup{}, func(s scene) {
		for name, size := range map[string]string{"driver": "cpu=500m", "executor": "cpu=1500m"} {
			d := testbed.Deployment(name, 3, size)
			d.Spec.Template.Spec.SchedulerName = "batch-scheduler"
			s.Create(d)
		}
		s.API.Observe(func(change apiserver.Change) {
			if node, isNode := change.After.(*corev1.Node); isNode {
				assert.Empty(s.T, node.Labels[v1alpha2.ReservationKey])
			}
		})
		refuse := func(message string) {
			for _, pod := range apiserver.List[*corev1.Pod](s.API) {
				if pod.Spec.SchedulerName == "batch-scheduler" {
					apiserver.Edit(s.API, cluster.Admin, pod, func(pod *corev1.Pod) {
						apiserver.SetPodCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message})
					})
				}
			}
		}
		time.Sleep(5 * time.Second)
		refuse("the queue is full")
		time.Sleep(boot)
		bought := s.Purchases()
		assert.Positive(s.T, bought)

		s.Await(58*time.Minute, "nothing is billed", func() bool { return s.Cloud.Bill().CentsPerHour == 0 })
		s.KillController()
		s.StartController()
		time.Sleep(time.Hour)

		assert.Equal(s.T, bought, s.Purchases())
		assert.Contains(s.T, strings.Join(s.events("HeldByScheduler"), "\n"), `batch-scheduler left it pending although a node had room, and says "the queue is full"`)
		refuse("no node is available")
		s.Await(30*time.Second, "a server is bought again", func() bool { return s.Purchases() > bought })
	})
}

func TestAPodThatCannotStartHoldsItsNodeForHalfAMinute(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Must(s.Apply(s.T.Context(), `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: broken}, provisioner: nobody.example, volumeBindingMode: WaitForFirstConsumer}`))
		claim := volumeClaim("never")
		claim.Spec.StorageClassName = new("broken")
		s.Create(claim, mounting("never", testbed.Deployment("stuck", 1, "cpu=3")), testbed.Deployment("web", 1, "cpu=3400m"))
		s.awaitServing("web", 1, boot)

		s.Await(35*time.Second, "no node is reserved", func() bool {
			var reserved corev1.NodeList
			s.Must(s.Client.List(s.T.Context(), &reserved, client.HasLabels{v1alpha2.ReservationKey}))
			return len(reserved.Items) == 0
		})
	})
}

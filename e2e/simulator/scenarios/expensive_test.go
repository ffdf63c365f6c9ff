package scenarios

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// runLargeJob returns the expensive node that a Job of ten minutes runs on. It has room for small pods too.
func (s scene) runLargeJob() (node string) {
	s.T.Helper()
	s.Create(testbed.Job("large", 10*time.Minute, "cpu=4", "memory=6Gi"))
	s.awaitServing("large", 1, boot)
	time.Sleep(10 * time.Second)
	require.Equal(s.T, 1, s.nodesWithTaint(v1alpha2.ReservationKey))
	return s.NodesOf("large")[0]
}

func TestASmallLongJobDoesNotKeepAnExpensiveNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		expensive := s.runLargeJob()
		time.Sleep(15 * time.Minute)

		s.Create(testbed.Job("small", 10*time.Hour, "cpu=400m", "memory=700Mi"), testbed.Job("next", 10*time.Minute, "cpu=4", "memory=6Gi"))

		s.awaitServing("next", 1, 5*time.Second)
		s.awaitServing("small", 1, boot)
		assert.Equal(s.T, []string{expensive}, s.NodesOf("next"))
		time.Sleep(45 * time.Minute)
		assert.Less(s.T, s.Cloud.Bill().CentsPerHour, 2.0)
		assert.Equal(s.T, 2, s.Purchases())
	})
}

func TestAPodThatCanBeMovedUsesTheRoomOfAnExpensiveNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.runLargeJob()

		s.Create(testbed.Deployment("web", 2, "cpu=400m"))

		s.awaitServing("web", 2, 5*time.Second)
		assert.Equal(s.T, 1, s.Purchases())
	})
}

func TestARestrictionGivesWayToAPodThatGetsNoOtherNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.runLargeJob()
		s.limitSpendToPresentBill()

		s.Create(testbed.Job("small", time.Hour, "cpu=400m"))

		s.awaitServing("small", 1, 15*time.Second)
	})
}

func TestANewDaemonSetReachesARestrictedNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		expensive := s.runLargeJob()
		agent := testbed.DaemonSet("agent", "cpu=10m")
		agent.Spec.Template.Spec.Tolerations = nil

		s.Create(agent)

		time.Sleep(30 * time.Second)
		assert.Contains(s.T, s.NodesOf("agent"), expensive)
		assert.Equal(s.T, 1, s.nodesWithTaint(v1alpha2.ReservationKey))
	})
}

func TestAPodThatMayNotBePatchedGetsAnOrdinaryNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		template := testbed.Deployment("notebook", 1, "cpu=4", "memory=6Gi").Spec.Template
		template.Namespace = corev1.NamespaceDefault
		template.Name = "notebook"
		template.Annotations = map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}

		s.Create(&corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec})

		s.awaitServing("notebook", 1, boot)
		time.Sleep(time.Minute)
		assert.Zero(s.T, s.nodesWithTaint(v1alpha2.ReservationKey))
		assert.EqualValues(s.T, 1, s.Serving("notebook")[0].Generation)
	})
}

func TestAnExpensiveNodeOfAServiceIsNotRestricted(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("service", 1, "cpu=4", "memory=6Gi"))
		s.awaitServing("service", 1, boot)
		time.Sleep(time.Minute)
		assert.Zero(s.T, s.nodesWithTaint(v1alpha2.ReservationKey))

		s.Must(s.Scale(s.T.Context(), "service", 0))
		time.Sleep(time.Minute)

		assert.Equal(s.T, 1, s.nodesWithTaint(v1alpha2.ReservationKey), "it is empty, and a small Job would keep it")
	})
}

func TestARestrictionGivesWayToPreemption(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.runLargeJob()
		s.limitSpendToPresentBill()

		s.Create(withPriority(urgent, testbed.Deployment("database", 1, "cpu=4")))

		s.awaitServing("database", 1, time.Minute)
	})
}

func TestAFastStreamOfJobsGetsASpareNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		for i := range 40 {
			s.Create(testbed.Job(fmt.Sprint("build-", i), time.Hour, "cpu=1500m", "memory=3Gi"))
			time.Sleep(time.Minute)
		}

		assert.Contains(s.T, strings.Join(s.events("PlanChosen"), "\n"), "no pod waits for it yet")
		assert.Empty(s.T, s.events("PurchaseWasted"))
		s.Await(2*time.Hour, "nothing is billed", func() bool { return s.Cloud.Bill().CentsPerHour == 0 })
	})
}

func TestOnlyAFirstBatchPutsASmallJobBesideALargeOne(t *testing.T) {
	play(t, setup{}, func(s scene) {
		for _, batch := range []string{"first", "second"} {
			s.Create(testbed.Job("large-"+batch, time.Hour, "cpu=4", "memory=6Gi"), testbed.Job("small-"+batch, time.Hour, "cpu=2500m", "memory=1Gi"))
			time.Sleep(5 * time.Minute)
		}

		assert.Equal(s.T, s.NodesOf("large-first"), s.NodesOf("small-first"))
		require.Len(s.T, s.NodesOf("small-second"), 1)
		assert.NotEqual(s.T, s.NodesOf("large-second"), s.NodesOf("small-second"))
	})
}

func TestASmallJobStaysOffAnExpensiveNodeInABatchWithReplicasOfItsSize(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.Create(testbed.Deployment("first", 1, "cpu=100m"))
		time.Sleep(5 * time.Minute)
		// Core takes the older of two equal pods first. With no controller meanwhile, both are in one batch.
		s.KillController()
		s.Create(testbed.Deployment("web", 1, "cpu=1200m", "memory=1Gi"))
		time.Sleep(5 * time.Second)
		s.Create(testbed.Job("large", time.Hour, "cpu=4", "memory=6Gi"), testbed.Job("small", 10*time.Hour, "cpu=1200m", "memory=1Gi"))

		s.StartController()

		s.awaitServing("small", 1, 2*boot)
		s.awaitServing("large", 1, boot)
		assert.NotEqual(s.T, s.NodesOf("large"), s.NodesOf("small"))
	})
}

func TestAnExpensiveNodeOfAServiceIsNotRestrictedOnceDoNotDisruptHasRunOut(t *testing.T) {
	play(t, setup{}, func(s scene) {
		service := testbed.Deployment("service", 1, "cpu=4", "memory=6Gi")
		service.Spec.Template.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "10m"}
		s.Create(service)
		s.awaitServing("service", 1, boot)
		time.Sleep(time.Minute)
		require.Equal(s.T, 1, s.nodesWithTaint(v1alpha2.ReservationKey))

		time.Sleep(10 * time.Minute)

		assert.Zero(s.T, s.nodesWithTaint(v1alpha2.ReservationKey))
	})
}

func TestASingleStatefulReplicaDoesNotKeepAnExpensiveNode(t *testing.T) {
	play(t, setup{}, func(s scene) {
		s.runLargeJob()

		s.Create(testbed.Database(1))

		s.awaitServing("db", 1, boot)
		time.Sleep(time.Hour)
		assert.Less(s.T, s.Cloud.Bill().CentsPerHour, 2.0)
	})
}

func TestAnExpensiveNodeDoesNotAdmitLaterPodsLikeOneOfItsFirstBatch(t *testing.T) {
	runner := func(name string, requests ...string) *corev1.Pod {
		template := testbed.Job(name, 10*time.Minute, requests...).Spec.Template
		template.Namespace = corev1.NamespaceDefault
		template.Name = name
		return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	}
	play(t, setup{}, func(s scene) {
		s.Create(runner("large", "cpu=4", "memory=6Gi"), runner("first", "cpu=400m"))
		s.awaitServing("first", 1, boot)
		expensive := s.NodesOf("first")
		time.Sleep(15 * time.Minute)

		s.Create(runner("later", "cpu=400m"))

		s.awaitServing("later", 1, boot)
		assert.NotEqual(s.T, expensive, s.NodesOf("later"))
	})
}

package core_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	nodeutils "sigs.k8s.io/karpenter/pkg/utils/node"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func listed(t *testing.T, env *coretest.Environment) []*corev1.Pod {
	t.Helper()
	pods, err := nodeutils.GetPods(env.Context, env.Stack.Client, "a")
	require.NoError(t, err)
	return pods
}

func TestAResizedPodIsPlannedAtTheLargerOfItsOwnSizeAndItsTemplates(t *testing.T) {
	for name, each := range map[string]struct {
		generation   int64
		reservations int
		own, want    string
	}{
		"resized down":                 {2, 0, "400m", "3"},
		"resized up":                   {2, 0, "4", "4"},
		"changed at admission":         {1, 0, "400m", "400m"},
		"the same, with a reservation": {2, 1, "400m", "400m"},
	} {
		env := coretest.New(t)
		env.AddNode("a", coretest.LargePlan, 0)
		app := testenv.NewDeployment("app", "a")
		app.ReplicaSet.Spec.Template.Spec.Containers[0].Resources = corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse("3")}}
		pod := app.Pods[0]
		pod.Generation = each.generation
		pod.Spec.Containers[0].Resources.Requests["cpu"] = resource.MustParse(each.own)
		pod.Spec.Tolerations = slices.Repeat([]corev1.Toleration{reservation.Toleration("id")}, each.reservations)
		env.Create(app.Objects()...)

		assert.Equal(t, each.want, listed(t, env)[0].Spec.Containers[0].Resources.Requests.Cpu().String(), name)
	}
}

func TestAReleasedPodAndAJobThatADrainWaitsForNeedNoOtherNode(t *testing.T) {
	env := coretest.New(t)
	claim := env.AddNode("a", coretest.SmallPlan, 0)
	released := testenv.RunningPod("released", "a")
	released.Labels = map[string]string{v1alpha2.LabelReleasedHash: "abc"}
	env.Create(released, testenv.JobPod("build", "a"), testenv.Replica("web", "a"))
	assert.Len(t, listed(t, env), 2)

	claim.Spec.TerminationGracePeriod = &metav1.Duration{Duration: time.Hour}
	claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, "TemplateDrifted", "")
	env.Update(claim)
	env.Pool.Spec.Template.Spec.TerminationGracePeriod = claim.Spec.TerminationGracePeriod
	env.Update(env.Pool)
	env.Clock.Step(time.Minute)

	require.Len(t, listed(t, env), 1)
	assert.Equal(t, "web", listed(t, env)[0].Name)
}

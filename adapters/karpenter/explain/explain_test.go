package explain_test

import (
	"context"
	"testing"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	domain "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

func explainPod(t *testing.T, env *coretest.Environment, pod *corev1.Pod) explain.Verdicts {
	t.Helper()
	verdicts, err := env.Explainer.Explain(core.WithView(env.Context, core.View{SpendLimits: true}), pod)
	require.NoError(t, err)
	return verdicts
}

func TestEachObstacleIsNamed(t *testing.T) {
	type environment = *coretest.Environment
	for name, c := range map[string]struct {
		request string
		arrange func(environment)
		want    string
	}{
		"none":              {"cpu=1", func(environment) {}, "^: $"},
		"no plan is enough": {"cpu=900", func(environment) {}, "^: $"},
		"quota":             {"cpu=1", func(env environment) { env.SetLimit("cores", 1) }, "^OverQuota: .*needs 2 cores"},
		"quota, once a LimitRange has given a DaemonSet its requests": {"cpu=1", func(env environment) {
			env.SetLimit("cores", 2)
			env.Pool.Spec.Template.Spec.Requirements[0] = testenv.In(corev1.LabelInstanceTypeStable, coretest.SmallPlan, "CLOUDNATIVE-4xCPU-8GB")
			env.Update(env.Pool)
			meta := metav1.ObjectMeta{Namespace: "default", Name: "agent"}
			defaults := corev1.LimitRangeItem{Type: corev1.LimitTypeContainer, Default: corev1.ResourceList{"cpu": resource.MustParse("1500m")}}
			env.Create(
				&appsv1.DaemonSet{ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Template: corev1.PodTemplateSpec{Spec: testenv.PendingPod("agent").Spec}}},
				&corev1.LimitRange{ObjectMeta: meta, Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{defaults}}})
		}, "^OverQuota: .*needs 4 cores"},
		"capacity": {"cpu=1", func(env environment) {
			env.Catalog.UnavailableOfferings().MarkUnavailable(domain.Version{}, coretest.SmallPlan, backoff.Of(fault.SoldOut))
		}, "^SoldOut: " + coretest.SmallPlan},
		"credit": {"cpu=1", func(env environment) {
			env.Cloud.SetCredit(150)
			env.SetLimit("cores", 9)
			env.Pauses.Begin(nodeclass.Version(env.Class), backoff.Of(fault.OutOfCredit), "no credit")
			env.Class.StatusConditions().SetFalse(status.ConditionReady, "OutOfCredit", "no credit")
			require.NoError(t, env.Client.Status().Update(env.Context, env.Class))
		}, `^OutOfCredit: no credit \(its balance is 1.50 EUR\)`},
		"a spend limit": {"cpu=1", func(env environment) {
			env.Pool.Annotations = map[string]string{v1alpha2.AnnotationSpendLimit: "0.01"}
			env.Update(env.Pool)
		}, "^SpendLimitReached: .*the spend limit of NodePool default is 0.0100 EUR/hour"},
		"wasted purchases": {"cpu=1", func(env environment) { env.Waste(3) }, "^WastedPurchases: 3 purchases in a row"},
		"a NodeClass taint": {"cpu=1", func(env environment) {
			env.Class.Spec.Taints = []v1alpha2.Taint{{Key: "team", Effect: "NoSchedule"}}
			env.Update(env.Class)
		}, "^NodeClassTaint: .*team:NoSchedule"},
		"a NodeClass that is not Ready": {"cpu=1", func(env environment) {
			env.Class.StatusConditions().SetFalse(status.ConditionReady, "NoTemplate", "the template is gone")
			require.NoError(t, env.Client.Status().Update(env.Context, env.Class))
		}, "^NodeClassNotReady: UpCloudNodeClass default is not ready: the template is gone"},
		"a NodeClass that does not exist": {"cpu=1", func(env environment) {
			require.NoError(t, env.Client.Delete(env.Context, env.Class))
		}, "^NodeClassNotReady: UpCloudNodeClass default does not exist"},
		"spot": {"cpu=1", func(env environment) {
			env.Pool.Spec.Template.Spec.Requirements[0] = testenv.In(karpv1.CapacityTypeLabelKey, karpv1.CapacityTypeSpot)
			env.Update(env.Pool)
		}, "^SpotIsGPUOnly: "},
		"a GPU": {"nvidia.com/gpu=1", func(environment) {}, "^NoGPUNodePool: "},
		"a GPU that only a static NodePool has": {"nvidia.com/gpu=1", func(env environment) {
			env.Pool.Spec.Template.Spec.Requirements[0] = testenv.In(v1alpha2.LabelFamily, "GPU")
			env.Pool.Spec.Replicas = new(int64(1))
			env.Update(env.Pool)
		}, "^NoGPUNodePool: "},
		"quota, but the pod may not use the NodePool": {"cpu=1", func(env environment) {
			env.SetLimit("cores", 1)
			env.Pool.Spec.Template.Spec.Taints = []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}
			env.Update(env.Pool)
		}, "^: $"},
		"quota, but another NodePool can launch": {"cpu=500m", func(env environment) {
			env.SetLimit("cores", 1)
			other := testenv.NodePool()
			other.Name = "any"
			other.UID = "any"
			env.Create(other)
		}, "^: $"},
	} {
		env := coretest.New(t, testenv.In(corev1.LabelInstanceTypeStable, coretest.SmallPlan))
		c.arrange(env)

		verdict, _ := explainPod(t, env, testenv.PendingPod("web", c.request)).ForEvent()

		assert.Regexp(t, c.want, string(verdict.Reason)+": "+verdict.Error(), name)
	}
}

func TestAPodIsToldOfAnOutageThatBeganBeforeTheControllerStarted(t *testing.T) {
	env := coretest.New(t)
	unread := testenv.UnreadCatalog(env.API)
	instanceTypes := instancetype.NewProvider(env.Client, unread, env.Ledger, env.Breaker, instancetype.NoOverlay)
	env.Explainer = explain.NewExplainer(env.Client, env.Stack, instanceTypes, env.Purchases, env.Pauses, unread)

	verdict, _ := explainPod(t, env, testenv.PendingPod("web", "nvidia.com/gpu=1")).ForEvent()

	assert.EqualValues(t, "NodeClassNotReady", verdict.Reason)
	assert.Contains(t, verdict.Cause, "the cluster")
}

// overlaid adds a resource to every instance type, as a NodeOverlay would.
type overlaid struct{ cloudprovider.CloudProvider }

func (o overlaid) GetInstanceTypes(ctx context.Context, pool *karpv1.NodePool) ([]*cloudprovider.InstanceType, error) {
	listed, err := o.CloudProvider.GetInstanceTypes(ctx, pool)
	for i, it := range listed {
		listed[i] = it.DeepCopy()
		listed[i].Capacity["example.com/fuse"] = resource.MustParse("1")
	}
	return listed, err
}

func TestAPodThatNeedsAnOverlaysResourceIsToldOfTheQuota(t *testing.T) {
	env := coretest.New(t, testenv.In(corev1.LabelInstanceTypeStable, coretest.SmallPlan))
	env.Stack.CloudProvider = overlaid{env.Provider}
	env.SetLimit("cores", 1)

	verdict := explainPod(t, env, testenv.PendingPod("web", "example.com/fuse=1"))[0]

	assert.EqualValues(t, "OverQuota", verdict.Reason)
	assert.True(t, verdict.NeedsHeadroom)
}

func TestMoreQuotaCanHelpAPodWithAnAvailablePlanOnlyUnderMinValues(t *testing.T) {
	for _, minValues := range []*int{nil, new(2)} {
		plans := testenv.In(corev1.LabelInstanceTypeStable, coretest.SmallPlan, "CLOUDNATIVE-4xCPU-8GB")
		plans.MinValues = minValues
		env := coretest.New(t, plans)
		env.SetLimit("cores", 2)

		assert.Equal(t, minValues != nil, explainPod(t, env, testenv.PendingPod("web", "cpu=1"))[0].NeedsHeadroom)
	}
}

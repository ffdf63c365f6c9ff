package provisioning_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/server"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type environment struct {
	*coretest.Environment

	t          *testing.T
	controller *provisioning.Provisioner
	// patches counts the patches of pods that were not dry runs.
	patches atomic.Int64
	// refusal is the answer to patches in the default namespace.
	refusal error
	losses  state.Losses
}

func newEnvironment(t *testing.T, requirements ...karpv1.NodeSelectorRequirementWithMinValues) *environment {
	t.Helper()
	e := &environment{Environment: coretest.New(t, requirements...), t: t}
	patcher := reservation.NewPatcher(e.Clock, interceptor.NewClient(e.Client, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, options ...client.PatchOption) error {
			if e.refusal != nil && object.GetNamespace() == corev1.NamespaceDefault {
				return e.refusal
			}
			if len(options) == 0 {
				e.patches.Add(1)
			}
			return c.Patch(ctx, object, patch, options...)
		},
	}), e.Recorder)
	e.controller = provisioning.NewProvisioner(e.Clock, e.Client, e.Recorder, e.Stack, e.Planner(patcher.Refusals), patcher, e.Purchases, &e.losses)
	return e
}

func (e *environment) addPods(name string, count int, edit func(*corev1.Pod), requests ...string) {
	for i := range count {
		pod := testenv.PendingPod(fmt.Sprint(name, i), requests...)
		pod.Labels = map[string]string{"app": name}
		if edit != nil {
			edit(pod)
		}
		e.Create(pod)
	}
}

func (e *environment) addMixedPods() {
	e.addPods("small", 12, nil, "cpu=250m", "memory=512Mi")
	e.addPods("large", 3, nil, "cpu=3500m", "memory=4Gi")
	e.addPods("cache", 2, nil, "cpu=1", "memory=27Gi")
}

// provision runs a round, launches the new NodeClaims, and returns all of them.
func (e *environment) provision() []karpv1.NodeClaim {
	e.t.Helper()
	require.NoError(e.t, e.controller.Provision(e.Context))
	var claims karpv1.NodeClaimList
	require.NoError(e.t, e.Client.List(e.Context, &claims))
	for i := range claims.Items {
		if claim := &claims.Items[i]; claim.Status.ProviderID == "" {
			claim.UID = uuid.NewUUID()
			created, err := e.Provider.Create(e.Context, claim)
			require.NoError(e.t, err)
			e.Update(lifecycle.PopulateNodeClaimDetails(claim, created))
		}
	}
	return claims.Items
}

func (e *environment) price() float64 { return e.Cloud.Bill().CentsPerHour }

func (e *environment) reservationsOf(name string) []string {
	pod := &corev1.Pod{}
	require.NoError(e.t, e.Client.Get(e.Context, client.ObjectKey{Namespace: corev1.NamespaceDefault, Name: name}, pod))
	return reservation.OfPod(pod)
}

func stockPrice(t *testing.T) float64 {
	t.Helper()
	e := newEnvironment(t)
	e.Pool.Annotations = map[string]string{v1alpha2.AnnotationPackForPrice: "false"}
	e.Update(e.Pool)
	e.addMixedPods()
	require.Len(t, e.provision(), 1)
	assert.Zero(t, e.patches.Load())
	return e.price()
}

func TestAMixedBatchIsSplitAndEachPodIsGivenItsNode(t *testing.T) {
	e := newEnvironment(t)
	e.addMixedPods()

	claims := e.provision()

	assert.Less(t, e.price(), 0.7*stockPrice(t))
	assert.EqualValues(t, 17, e.patches.Load())
	ids := sets.New[string]()
	for _, claim := range claims {
		ids.Insert(claim.Labels[v1alpha2.ReservationKey])
	}
	assert.Len(t, ids.Delete(""), len(claims))
	require.Len(t, e.reservationsOf("cache0"), 1)
	assert.True(t, ids.Has(e.reservationsOf("cache0")[0]))

	e.addPods("late", 1, nil, "cpu=10m")
	assert.Len(t, e.provision(), len(claims), "a later round must launch nothing")
	assert.EqualValues(t, 18, e.patches.Load(), "and must patch only the new pod")
}

func TestPodsThatLostTheirTolerationsInACrashGetThemInTheNextRound(t *testing.T) {
	e := newEnvironment(t)
	e.addMixedPods()
	claims := e.provision()
	require.NoError(t, e.Client.DeleteAllOf(e.Context, &corev1.Pod{}, client.InNamespace(corev1.NamespaceDefault)))
	e.addMixedPods()

	assert.Len(t, e.provision(), len(claims))
	assert.Len(t, e.reservationsOf("large2"), 1)
}

func TestPodsThatAreAllAlikeCauseNoExtraWrite(t *testing.T) {
	e := newEnvironment(t)
	e.addPods("large", 6, nil, "cpu=3500m")

	claims := e.provision()

	assert.Len(t, claims, 6)
	assert.Zero(t, e.patches.Load())
	assert.NotContains(t, claims[0].Labels, v1alpha2.ReservationKey)
}

func TestWithoutTheRightToPatchABatchGetsCoresPackingAndOneWarning(t *testing.T) {
	e := newEnvironment(t)
	e.refusal = apierrors.NewForbidden(corev1.Resource("pods"), "small0", errors.New("a policy"))
	e.addMixedPods()

	claims := e.provision()

	require.Len(t, claims, 1)
	assert.NotContains(t, claims[0].Labels, v1alpha2.ReservationKey)
	assert.InDelta(t, stockPrice(t), e.price(), 1e-9)
	e.addPods("more", 9, nil, "cpu=3500m")
	e.provision()
	assert.Equal(t, 1, strings.Count(e.Logs.String(), "cannot reserve nodes"))
}

func TestANamespaceThatRefusesPatchesCostsOnlyItsOwnPodsTheirPlacement(t *testing.T) {
	e := newEnvironment(t)
	e.refusal = apierrors.NewForbidden(corev1.Resource("pods"), "small0", errors.New("a policy"))
	e.addPods("small", 2, nil, "cpu=250m")
	e.addPods("tiny", 2, nil, "cpu=100m")
	e.addPods("large", 6, func(pod *corev1.Pod) { pod.Namespace = "other" }, "cpu=3500m")

	claims := e.provision()

	assert.GreaterOrEqual(t, len(claims), 6)
	assert.EqualValues(t, 6, e.patches.Load())
	assert.Contains(t, e.Recorder.Messages("CannotReserveNodes")[0], "In namespace default,")
}

func TestEveryBoundHoldsForTheWholeBatch(t *testing.T) {
	for name, c := range map[string]struct {
		bound     func(*environment)
		mostNodes int
		mostCores int64
	}{
		"a limit on nodes": {func(e *environment) { e.Pool.Spec.Limits = karpv1.Limits{"nodes": resource.MustParse("3")} }, 3, 999},
		"a limit on cores": {func(e *environment) { e.Pool.Spec.Limits = karpv1.Limits{"cpu": resource.MustParse("40")} }, 99, 40},
		"quota of cores":   {func(e *environment) { e.SetLimit("cores", 30) }, 99, 30},
		"public addresses": {func(e *environment) { e.SetLimit("public_ipv4", 8) }, 6, 999},
		"the node cap": {func(e *environment) {
			e.Cloud.EditCluster(func(uks *upcloudtest.Cluster) { uks.ControlPlanePlan = "dev-md" })
			require.NoError(e.t, e.Catalog.Refresh(e.Context))
		}, 23, 999},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnvironment(t)
			c.bound(e)
			e.Update(e.Pool)
			e.addPods("large", 26, nil, "cpu=3500m")

			claims := e.provision()

			var cores int64
			for _, claim := range claims {
				cores += claim.Status.Capacity.Cpu().Value()
			}
			assert.NotEmpty(t, claims)
			assert.LessOrEqual(t, len(claims), c.mostNodes)
			assert.LessOrEqual(t, cores, c.mostCores)
		})
	}
}

func onePerNode(app string) []corev1.PodAffinityTerm {
	return []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}}}
}

func TestAntiAffinityAlsoKeepsAwayThePodsThatItSelects(t *testing.T) {
	e := newEnvironment(t)
	e.addPods("picky", 1, func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onePerNode("noisy")}}
	}, "cpu=100m")
	e.addPods("noisy", 2, nil, "cpu=100m")

	assert.Len(t, e.provision(), 2)
	assert.NotEqual(t, e.reservationsOf("picky0"), e.reservationsOf("noisy0"))
	assert.Equal(t, e.reservationsOf("noisy0"), e.reservationsOf("noisy1"))
}

func TestPodsWithAffinityStayOnOneNode(t *testing.T) {
	e := newEnvironment(t)
	e.addPods("pair", 3, func(pod *corev1.Pod) {
		pod.Spec.Affinity = &corev1.Affinity{PodAffinity: &corev1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: onePerNode("pair")}}
	}, "cpu=3500m")

	assert.Len(t, e.provision(), 1)
}

func TestAPodsSelectorBindsOnlyItsOwnNode(t *testing.T) {
	e := newEnvironment(t)
	e.addPods("premium", 1, func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{v1alpha2.LabelFamily: "PREMIUM"} }, "cpu=3500m")
	e.addPods("any", 2, nil, "cpu=3500m")

	families := map[string]int{}
	for _, claim := range e.provision() {
		families[claim.Labels[v1alpha2.LabelFamily]]++
	}

	assert.Equal(t, 1, families["PREMIUM"])
	assert.Len(t, families, 2)
}

func TestEachNodeClaimKeepsItsMinValues(t *testing.T) {
	e := newEnvironment(t, karpv1.NodeSelectorRequirementWithMinValues{Key: corev1.LabelInstanceTypeStable, Operator: corev1.NodeSelectorOpExists, MinValues: new(3)})
	e.addPods("large", 3, nil, "cpu=3500m")

	claims := e.provision()

	assert.Len(t, claims, 3)
	for _, claim := range claims {
		requirement := scheduling.NewNodeSelectorRequirementsWithMinValues(claim.Spec.Requirements...).Get(corev1.LabelInstanceTypeStable)
		assert.GreaterOrEqual(t, requirement.Len(), 3)
	}
}

func TestALaunchIsReportedAsStalledOnlyOnceUpCloudHasBeenAsked(t *testing.T) {
	for name, c := range map[string]struct {
		sentAgo time.Duration
		want    string
	}{
		"queued":     {0, "LaunchQueued"},
		"just sent":  {5 * time.Second, "LaunchQueued"},
		"unanswered": {25 * time.Second, "LaunchStalled"},
	} {
		e := newEnvironment(t)
		e.addPods("web", 1, nil, "cpu=500m")
		claim := e.Schedule().NewNodeClaims[0].ToNodeClaim()
		claim.Name = "a"
		claim.CreationTimestamp = metav1.NewTime(e.Clock.Now().Add(-time.Minute))
		if c.sentAgo > 0 {
			claim.Annotations[v1alpha2.AnnotationLaunchAttempt] = nodeclaim.EncodeAttempt(server.Attempt{Began: e.Clock.Now().Add(-c.sentAgo)})
		}
		placeholder, _, err := cloudprovider.Placeholders(e.Clock, e.InstanceTypes)(e.Context, claim)
		require.NoError(t, err)
		e.Cluster.UpdateNodeClaim(placeholder)

		require.NoError(t, e.controller.Provision(e.Context))

		assert.Len(t, e.Recorder.Messages(c.want), 1, name)
		assert.Len(t, slices.Concat(e.Recorder.Messages("LaunchQueued"), e.Recorder.Messages("LaunchStalled")), 1, name)
	}
}

package cloudprovider_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"

	upcloudcloudprovider "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type requirement = karpv1.NodeSelectorRequirementWithMinValues

func in(key string, values ...string) requirement { return is(key, corev1.NodeSelectorOpIn, values...) }

func is(key string, operator corev1.NodeSelectorOperator, values ...string) requirement {
	return requirement{Key: key, Operator: operator, Values: values}
}

// environment is the provider over a simulated UpCloud and a fake Kubernetes, with one Ready NodeClass and one NodePool.
type environment struct {
	*upcloudcloudprovider.CloudProvider

	t      testing.TB
	config struct {
		Client  client.Reader
		Catalog *catalog.Catalog
	}
	api      *upcloud.Client
	cloud    *upcloudtest.Cloud
	kube     client.Client
	recorder *testenv.Recorder
	class    *v1alpha2.UpCloudNodeClass
	pool     *karpv1.NodePool
	claims   int
	pauses   *launch.Pauses
}

func newEnvironment(tb testing.TB, plans *upcloudtest.Catalog, poolRequirements ...requirement) *environment {
	tb.Helper()
	core.SetGlobals()
	cloud, api := testenv.Cloud(tb, upcloudtest.Config{Catalog: plans})
	env := &environment{t: tb, cloud: cloud, recorder: &testenv.Recorder{}}
	env.class = testenv.NodeClass()
	env.pool = testenv.NodePool(poolRequirements...)
	env.kube = fake.NewClientBuilder().WithObjects(env.class, env.pool).WithStatusSubresource(&karpv1.NodeClaim{}).Build()
	env.api = api
	env.config.Client = env.kube
	env.config.Catalog = testenv.Catalog(tb, api)
	env.restart()
	return env
}

// restart builds the provider again.
func (env *environment) restart() {
	known := env.config.Catalog
	ledger := spending.NewLedger(0, spend.Limit{})
	env.pauses = launch.NewPauses()
	instanceTypes := instancetype.NewProvider(env.config.Client, known, ledger, spending.NewCircuitBreaker(), instancetype.NoOverlay)
	env.CloudProvider = upcloudcloudprovider.New(
		upcloudcloudprovider.NewReadOnly(known, instanceTypes, repair.Toleration(time.Minute)), env.config.Client, env.recorder,
		testenv.Launcher(env.api, known, env.pauses, ledger), testenv.Fleet(env.api, &testenv.Meter{}), testenv.Tracer{}, 0,
	)
}

func (env *environment) editClass(edit func(*v1alpha2.UpCloudNodeClass)) {
	edit(env.class)
	require.NoError(env.t, env.kube.Update(env.t.Context(), env.class))
}

// claim returns a NodeClaim of the NodePool, with these requirements on top of the NodePool's own.
func (env *environment) claim(requirements ...requirement) *karpv1.NodeClaim {
	env.claims++
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("default-", env.claims), UID: types.UID(fmt.Sprintf("%08d-0", env.claims)), CreationTimestamp: metav1.Now(),
			Labels: map[string]string{karpv1.NodePoolLabelKey: "default"},
		},
		Spec: karpv1.NodeClaimSpec{NodeClassRef: testenv.NodeClassRef(), Requirements: slices.Concat(env.pool.Spec.Template.Spec.Requirements, requirements)},
	}
}

// launch creates the NodeClaim's server, and stores the NodeClaim as core would.
func (env *environment) launch(claim *karpv1.NodeClaim) *karpv1.NodeClaim {
	env.t.Helper()
	created, err := env.Create(env.t.Context(), claim)
	require.NoError(env.t, err)
	lifecycle.PopulateNodeClaimDetails(claim, created).StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
	require.NoError(env.t, env.kube.Create(env.t.Context(), claim))
	return claim
}

func planOf(claim *karpv1.NodeClaim) string { return claim.Labels[corev1.LabelInstanceTypeStable] }

func (env *environment) instanceTypes() map[string]*cloudprovider.InstanceType {
	env.t.Helper()
	list, err := env.GetInstanceTypes(env.t.Context(), env.pool)
	require.NoError(env.t, err)
	byName := map[string]*cloudprovider.InstanceType{}
	for _, it := range list {
		byName[it.Name] = it
	}
	return byName
}

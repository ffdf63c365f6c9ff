package karpenter_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	"sigs.k8s.io/karpenter/pkg/cloudprovider"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cloudinit"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/rig"
)

type requirement = karpv1.NodeSelectorRequirementWithMinValues

func in(key string, values ...string) requirement { return is(key, corev1.NodeSelectorOpIn, values...) }

func is(key string, operator corev1.NodeSelectorOperator, values ...string) requirement {
	return requirement{Key: key, Operator: operator, Values: values}
}

var classRef = &karpv1.NodeClassReference{Group: v1alpha2.Group, Kind: v1alpha2.Kind, Name: "default"}

// world is the provider over a simulated UpCloud and a fake Kubernetes, with one Ready class and one pool.
type world struct {
	*karpenter.CloudProvider

	t        testing.TB
	config   karpenter.Config
	cloud    *upcloudtest.Cloud
	kube     client.Client
	recorder *rig.Recorder
	class    *v1alpha2.UpCloudNodeClass
	pool     *karpv1.NodePool
	claims   int
}

func newWorld(tb testing.TB, plans *upcloudtest.Catalog, poolRequirements ...requirement) *world {
	tb.Helper()
	karpenter.SetGlobals()
	cloud, api := rig.Cloud(tb, upcloudtest.Config{Catalog: plans})
	w := &world{t: tb, cloud: cloud, recorder: &rig.Recorder{}}
	w.class = &v1alpha2.UpCloudNodeClass{ObjectMeta: metav1.ObjectMeta{Name: "default", UID: "class", Generation: 1}}
	w.class.Status.Template = &v1alpha2.Template{UUID: upcloudtest.TemplateID, Size: 10}
	w.class.StatusConditions().SetTrue(status.ConditionReady)
	w.pool = &karpv1.NodePool{ObjectMeta: metav1.ObjectMeta{Name: "default", UID: "pool"}}
	w.pool.Spec.Template.Spec = karpv1.NodeClaimTemplateSpec{NodeClassRef: classRef, Requirements: poolRequirements}
	w.kube = fake.NewClientBuilder().WithObjects(w.class, w.pool).WithStatusSubresource(&karpv1.NodeClaim{}).Build()
	known := rig.Catalog(tb, api)
	w.config = karpenter.Config{
		Client: w.kube, Recorder: w.recorder, Catalog: known, Pauses: launch.NewPauses(), RepairToleration: time.Minute,
		Stories: rig.Tracer{},
		Fleet:   rig.Fleet(api, &rig.Meter{}),
		Launcher: launch.New(launch.Config{
			Owner: rig.Owner(), Servers: api, Attempts: &rig.Attempts{}, Credentials: &rig.Tokens{}, UserData: cloudinit.Renderer{},
			Stock: known.Stock(), Quota: known.Quota(), Tracer: rig.Tracer{},
		}),
	}
	w.CloudProvider = karpenter.NewCloudProvider(w.config)
	return w
}

func (w *world) editClass(edit func(*v1alpha2.UpCloudNodeClass)) {
	edit(w.class)
	require.NoError(w.t, w.kube.Update(w.t.Context(), w.class))
}

// claim is one of the pool's, with these requirements on top of the pool's own.
func (w *world) claim(requirements ...requirement) *karpv1.NodeClaim {
	w.claims++
	return &karpv1.NodeClaim{
		ObjectMeta: metav1.ObjectMeta{
			Name: fmt.Sprint("default-", w.claims), UID: types.UID(fmt.Sprintf("%08d-0", w.claims)), CreationTimestamp: metav1.Now(),
			Labels: map[string]string{karpv1.NodePoolLabelKey: "default"},
		},
		Spec: karpv1.NodeClaimSpec{NodeClassRef: classRef, Requirements: slices.Concat(w.pool.Spec.Template.Spec.Requirements, requirements)},
	}
}

// launch creates the claim's server, and stores the claim as core would.
func (w *world) launch(claim *karpv1.NodeClaim) *karpv1.NodeClaim {
	w.t.Helper()
	created, err := w.Create(w.t.Context(), claim)
	require.NoError(w.t, err)
	lifecycle.PopulateNodeClaimDetails(claim, created).StatusConditions().SetTrue(karpv1.ConditionTypeLaunched)
	require.NoError(w.t, w.kube.Create(w.t.Context(), claim))
	return claim
}

func planOf(claim *karpv1.NodeClaim) string { return claim.Labels[corev1.LabelInstanceTypeStable] }

func (w *world) instanceTypes() map[string]*cloudprovider.InstanceType {
	w.t.Helper()
	list, err := w.GetInstanceTypes(w.t.Context(), w.pool)
	require.NoError(w.t, err)
	byName := map[string]*cloudprovider.InstanceType{}
	for _, it := range list {
		byName[it.Name] = it
	}
	return byName
}

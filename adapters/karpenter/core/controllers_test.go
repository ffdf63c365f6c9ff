package core_test

import (
	"context"
	"reflect"
	"testing"

	"github.com/awslabs/operatorpkg/controller"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	crmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/operator"
	"sigs.k8s.io/karpenter/pkg/operator/options"
	"sigs.k8s.io/karpenter/pkg/state/cost"

	upcloudcloudprovider "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// offlineManager has what core's constructors take from a manager.
type offlineManager struct {
	manager.Manager

	client client.Client
}

func (m offlineManager) GetClient() client.Client                      { return m.client }
func (m offlineManager) GetAPIReader() client.Reader                   { return m.client }
func (offlineManager) GetEventRecorderFor(string) record.EventRecorder { return nil }

// offlineOperator turns on every feature gate that adds or replaces a controller.
func offlineOperator(env *coretest.Environment) core.Operator {
	// Core registers some metrics each time that it builds its controllers.
	crmetrics.Registry = prometheus.NewRegistry()
	gates := &options.FromContext(env.Context).FeatureGates
	gates.StaticCapacity = true
	gates.CapacityBuffer = true
	return core.Operator{Context: env.Context, Operator: &operator.Operator{Manager: offlineManager{client: env.Client}}}
}

func buildControllers(t *testing.T, env *coretest.Environment) []controller.Controller {
	t.Helper()
	return core.Controllers(
		offlineOperator(env), env.Stack, env.Provider, nil, upcloudcloudprovider.Placeholders(env.Clock, env.InstanceTypes),
		provisioning.CanLaunchStatic(env.InstanceTypes, env.Purchases, env.Recorder), env.Stack.Methods(env.Context), nil, nil,
	)
}

// clusterCostOf reads the private field in which one of core's controllers keeps its ClusterCost.
func clusterCostOf(c controller.Controller) (_ *cost.ClusterCost, found bool) {
	value := reflect.Indirect(reflect.ValueOf(c))
	for field, fieldValue := range value.Fields() {
		if field.Type == reflect.TypeFor[*cost.ClusterCost]() {
			return (*cost.ClusterCost)(fieldValue.UnsafePointer()), true
		}
	}
	return nil, false
}

// The Balanced policy divides a saving by the NodePool's cost. Too low a cost approves too many disruptions.
func TestDisruptionSeesTheCostOfNodesThatItMayNotDisrupt(t *testing.T) {
	env := coretest.New(t)
	all := buildControllers(t, env)
	shared, _ := clusterCostOf(controllerOfType[core.DisruptionController](all).WithAllMethods(env.Context))
	for _, name := range []string{"free", "pinned"} {
		env.AddNode(name, coretest.SmallPlan, 0)
		_, err := controllerOfType[core.NodeClaimInformer](all).Reconcile(env.Context, reconcile.Request{NamespacedName: client.ObjectKey{Name: name}})
		require.NoError(t, err)
	}
	pod := testenv.RunningPod("database", "pinned")
	pod.Annotations = map[string]string{karpv1.DoNotDisruptAnnotationKey: "true"}
	env.Create(pod)

	everyNode := func(context.Context, *coredisruption.Candidate) bool { return true }
	_, totals, err := coredisruption.GetCandidatesWithTotals(
		env.Context, env.Cluster, env.Client, env.Recorder, env.Clock, env.Provider, everyNode, coredisruption.GracefulDisruptionClass, env.Stack.Queue, shared)

	require.NoError(t, err)
	assert.InDelta(t, 2*0.030673, totals[env.Pool.Name].TotalCost, 1e-9)
	for _, each := range all {
		if own, found := clusterCostOf(each); found {
			assert.Same(t, shared, own, "%T must share the ClusterCost", each)
		}
	}
}

func controllerOfType[T any](all []controller.Controller) (found T) {
	for _, each := range all {
		if match, ok := each.(T); ok {
			found = match
		}
	}
	return found
}

// Package coretest runs core's own state and scheduler against the provider, with
// a simulated UpCloud, a fake Kubernetes client and a clock that the test moves.
package coretest

import (
	"context"
	"maps"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	"sigs.k8s.io/karpenter/pkg/controllers/nodeclaim/lifecycle"
	coreprovisioning "sigs.k8s.io/karpenter/pkg/controllers/provisioning"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"
	"sigs.k8s.io/karpenter/pkg/controllers/state"
	"sigs.k8s.io/karpenter/pkg/state/virtualpods"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/cloudprovider"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/explain"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/instancetype"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/poolload"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/purchase"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/upcloud/upcloudtest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/catalog"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/fleet"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/spending"
	upcloudstate "github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/state"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/spend"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// SmallPlan has 2 cores and 4 GB.
const SmallPlan = "CLOUDNATIVE-2xCPU-4GB"

// Environment has one Ready NodeClass and one NodePool.
type Environment struct {
	// Context holds core's options. Logs receives what is logged through it.
	Context context.Context //nolint:containedctx // Core passes its options no other way.
	Logs    *testenv.Log
	Clock   *clocktesting.FakeClock

	Cloud   *upcloudtest.Cloud
	API     *upcloud.Client
	Catalog *catalog.Catalog
	Fleet   *fleet.Fleet
	Pauses  *launch.Pauses
	// BeforeList, if it is set, sees each list that the Stack reads, and may fail it.
	BeforeList func(context.Context, client.ObjectList) error
	// RefusesToken trips the CircuitBreaker.
	RefusesToken bool
	// Ledger has no limit for the cluster.
	Ledger    *spending.Ledger
	Breaker   *spending.CircuitBreaker
	Purchases *purchase.Tracker

	Client    client.WithWatch
	History   *upcloudstate.History
	Snapshots snapshot.Source
	// Loads counts only if Hold is set.
	Loads    upcloudstate.Loads
	Hold     billing.Hold
	Recorder *testenv.Recorder
	Class    *v1alpha2.UpCloudNodeClass
	Pool     *karpv1.NodePool

	Provider      *cloudprovider.CloudProvider
	InstanceTypes *instancetype.Provider
	Cluster       *state.Cluster
	Stack         *core.Stack
	Explainer     *explain.Explainer

	t testing.TB
}

// New returns an Environment whose NodePool has these requirements.
func New(tb testing.TB, requirements ...karpv1.NodeSelectorRequirementWithMinValues) *Environment {
	tb.Helper()
	e := &Environment{
		t: tb, Clock: clocktesting.NewFakeClock(time.Now().Truncate(time.Second)), Pauses: launch.NewPauses(),
		Recorder: &testenv.Recorder{}, Class: testenv.NodeClass(), Pool: testenv.NodePool(requirements...),
	}
	ctx, err := core.WithDefaultOptions(tb.Context())
	require.NoError(tb, err)
	e.Context, e.Logs = testenv.Logs(ctx)
	e.Cloud, e.API = testenv.Cloud(tb, upcloudtest.Config{})
	e.Catalog = testenv.Catalog(tb, e.API)
	e.Fleet = testenv.Fleet(e.API, &testenv.Meter{})
	e.Client = testenv.Kubernetes(e.Class, e.Pool).Build()
	e.History = upcloudstate.NewHistory(e.Clock.Now().Add(-24 * time.Hour))
	e.Snapshots = snapshot.NewSource(e.Clock, e.Client, true, e.History)
	e.Ledger = spending.NewLedger(0, spend.Limit{})
	e.Breaker = spending.NewCircuitBreaker()
	e.InstanceTypes = instancetype.NewProvider(e.Client, e.Catalog, e.Ledger, e.Breaker, instancetype.NoOverlay)
	launcher := testenv.Launcher(e.Ledger.Watch(e.API, testenv.Owner(), e.Catalog), e.Catalog, e.Pauses, e.Ledger)
	readOnly := cloudprovider.NewReadOnly(e.Catalog, e.InstanceTypes, repair.Toleration(time.Hour))
	e.Provider = cloudprovider.New(readOnly, e.Client, e.Recorder, launcher, e.Fleet, testenv.Tracer{}, 0)
	observed := interceptor.NewClient(e.Client, interceptor.Funcs{List: e.list})
	e.Stack, err = core.NewStack(e.Context, instantClock{e.Clock}, observed, observed, e.Recorder, e.Provider, true)
	require.NoError(tb, err)
	e.Cluster = e.Stack.Cluster
	e.Purchases = purchase.NewTracker(e.Clock, e.Client, e.Recorder, e.Stack, e.Breaker, 0)
	e.Explainer = explain.NewExplainer(e.Client, e.Stack, e.InstanceTypes, e.Purchases, e.Pauses, e.Catalog)
	return e
}

// instantClock skips the wait before core validates a command.
type instantClock struct{ clock.Clock }

func (instantClock) After(time.Duration) <-chan time.Time { return time.After(0) }

func (e *Environment) list(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
	if e.BeforeList != nil {
		if err := e.BeforeList(ctx, list); err != nil {
			return err
		}
	}
	return c.List(ctx, list, options...)
}

// Create stores objects, and tells core's state about them.
func (e *Environment) Create(objects ...client.Object) {
	e.t.Helper()
	for _, object := range objects {
		require.NoError(e.t, e.Client.Create(e.Context, object))
		e.inform(object)
	}
}

// Update stores a changed object, and tells core's state about it.
func (e *Environment) Update(object client.Object) {
	e.t.Helper()
	if pool, ok := object.(*karpv1.NodePool); ok {
		pool.Generation++
		pool.StatusConditions().SetTrue(status.ConditionReady)
	}
	require.NoError(e.t, e.Client.Update(e.Context, object))
	e.inform(object)
}

func (e *Environment) inform(object client.Object) {
	switch object := object.(type) {
	case *karpv1.NodeClaim:
		e.Cluster.UpdateNodeClaim(object)
	case *corev1.Node:
		require.NoError(e.t, e.Cluster.UpdateNode(e.Context, object))
	case *corev1.Pod:
		require.NoError(e.t, e.Cluster.UpdatePod(e.Context, object))
	}
}

// AddNode launches a server, and stores its initialized NodeClaim and Ready Node. Its billing began this long ago.
func (e *Environment) AddNode(name, plan string, age time.Duration) *karpv1.NodeClaim {
	e.t.Helper()
	claim := testenv.NodeClaim(name,
		karpv1.ConditionTypeLaunched, karpv1.ConditionTypeRegistered, karpv1.ConditionTypeInitialized, karpv1.ConditionTypeConsolidatable)
	claim.Spec.Requirements = append(claim.Spec.Requirements, testenv.In(corev1.LabelInstanceTypeStable, plan))
	created, err := e.Provider.Create(e.Context, claim)
	require.NoError(e.t, err)
	lifecycle.PopulateNodeClaimDetails(claim, created)
	claim.CreationTimestamp = metav1.NewTime(e.Clock.Now().Add(-age))
	claim.Annotations[v1alpha2.AnnotationPaidFrom] = claim.CreationTimestamp.UTC().Format(time.RFC3339)
	// Otherwise the node's whole age would count as its boot time.
	for i, condition := range claim.Status.Conditions {
		if condition.Type == karpv1.ConditionTypeInitialized {
			claim.Status.Conditions[i].LastTransitionTime = claim.CreationTimestamp
		}
	}

	node := testenv.Node(name, corev1.ConditionTrue)
	node.Labels = map[string]string{corev1.LabelHostname: name, karpv1.NodeRegisteredLabelKey: "true", karpv1.NodeInitializedLabelKey: "true"}
	maps.Copy(node.Labels, claim.Labels)
	node.CreationTimestamp = claim.CreationTimestamp
	node.Spec.ProviderID = claim.Status.ProviderID
	node.Status.Capacity = claim.Status.Capacity
	node.Status.Allocatable = claim.Status.Allocatable
	e.Create(claim, node)
	return claim
}

// SetLimit changes one of the account's limits, and has the provider read it.
func (e *Environment) SetLimit(name string, amount int) {
	e.t.Helper()
	e.Cloud.SetLimit(name, amount)
	require.NoError(e.t, e.Catalog.Refresh(e.Context))
}

// Disrupt does what core's disruption controller does with one method, and returns the commands without running them.
func (e *Environment) Disrupt(method coredisruption.Method) []coredisruption.Command {
	e.t.Helper()
	candidates, budgets, err := e.Stack.Candidates(e.Context, method)
	require.NoError(e.t, err)
	if len(candidates) == 0 {
		return nil
	}
	commands, err := method.ComputeCommands(e.Context, budgets, candidates...)
	require.NoError(e.t, err)
	return commands
}

// Planner returns a planner over the Environment's state.
func (e *Environment) Planner(refusals provisioning.Refusals) provisioning.Planner {
	return provisioning.NewPlanner(e.Stack, e.InstanceTypes, e.LoadReader(), refusals)
}

// LoadReader reads Loads, with the present Hold.
func (e *Environment) LoadReader() *poolload.Reader {
	return poolload.NewReader(e.Clock, e.Stack, e.InstanceTypes, &e.Loads, e.Hold)
}

// CoreProvisioner returns core's own provisioner, which packs nothing.
func (e *Environment) CoreProvisioner() *coreprovisioning.Provisioner {
	virtualPods := virtualpods.NewVirtualPodCache(e.Client)
	return coreprovisioning.NewProvisioner(e.Stack.Client, e.Recorder, e.Provider, e.Cluster, e.Clock, nil, virtualPods, nil)
}

// Schedule runs one round of core's own scheduler, and creates no NodeClaim.
func (e *Environment) Schedule() corescheduling.Results {
	e.t.Helper()
	results, err := e.CoreProvisioner().Schedule(e.Context)
	require.NoError(e.t, err)
	return results
}

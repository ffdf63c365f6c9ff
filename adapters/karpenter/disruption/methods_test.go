package disruption_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/provisioning"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/rebalancing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

// fakeMethod stands for one of core's methods. It disrupts every candidate that it is given.
type fakeMethod struct {
	reason karpv1.DisruptionReason
	// replaces adds a replacement to the command, and findsNothing returns no command.
	replaces, findsNothing bool
	totals                 map[string]coredisruption.NodePoolTotals
}

func (*fakeMethod) ShouldDisrupt(context.Context, *coredisruption.Candidate) bool { return true }
func (m *fakeMethod) Reason() karpv1.DisruptionReason                             { return m.reason }
func (*fakeMethod) Class() string                                                 { return coredisruption.GracefulDisruptionClass }
func (*fakeMethod) ConsolidationType() string                                     { return "fake" }

func (m *fakeMethod) SetNodePoolTotals(totals map[string]coredisruption.NodePoolTotals) {
	m.totals = totals
}

func (m *fakeMethod) ComputeCommands(_ context.Context, _ map[string]int, candidates ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	if m.findsNothing {
		return nil, nil
	}
	command := coredisruption.Command{Candidates: candidates}
	if m.replaces {
		command.Replacements = []*coredisruption.Replacement{{NodeClaim: &corescheduling.NodeClaim{NodeClaimTemplate: corescheduling.NodeClaimTemplate{NodePoolName: testenv.Name}}}}
	}
	return []coredisruption.Command{command}, nil
}

type environment struct {
	*coretest.Environment

	// config is what methods builds the rules from.
	config struct {
		Clock          clock.Clock
		Client         client.Client
		CircuitBreaker *disruption.CircuitBreaker
		Planner        provisioning.Planner
		Moves          *rebalancing.Moves
		BillingPeriod  billing.Period
		TTL            time.Duration
	}
	meter testenv.Meter
}

func newEnvironment(t *testing.T) *environment {
	t.Helper()
	env := &environment{Environment: coretest.New(t)}
	env.config.Clock = env.Clock
	env.config.Client = env.Client
	env.config.CircuitBreaker = env.CircuitBreaker()
	env.config.Planner = env.Planner(reservation.NewPatcher(env.Clock, env.Client, env.Recorder).Refusals)
	env.config.Moves = rebalancing.NewMoves(env.Clock, env.Client, env.Recorder, &env.meter, env.Stack, env.Catalog, 0)
	env.config.BillingPeriod = billing.Hour
	return env
}

// methods is as a controller that has just started would have them.
func (env *environment) methods(ofCore ...coredisruption.Method) core.Methods {
	c := env.config
	period := billing.Hold(c.BillingPeriod)
	release := disruption.NewQuotaRelease(c.Clock, env.Stack, env.InstanceTypes, env.Purchases, env.Explainer)
	test := rebalancing.NewMoveCheck(c.Clock, env.Stack, env.LoadReader())
	hold := disruption.NewBillingHold(c.Clock, c.Client, env.Stack, env.Recorder, env.Snapshots, period, release, env.Fleet.TeardownTimes(), test)
	rebalance := rebalancing.NewMethod(c.Clock, env.Stack, rebalancing.NewFinder(env.Stack, c.Planner, env.Snapshots, test), c.Moves, hold, period)
	rules := disruption.NewRules(c.Clock, c.Client, env.Recorder, env.Stack, c.Planner, env.InstanceTypes, env.Snapshots)
	return rules.Methods(ofCore, rebalance, c.Moves, c.CircuitBreaker, hold, env.Purchases, billing.TTL(c.TTL))
}

// wrap returns the method behind its rules, or the TTL method if that is on.
func (env *environment) wrap(method coredisruption.Method) coredisruption.Method {
	methods := env.methods(method)
	return methods[slices.IndexFunc(methods, func(m coredisruption.Method) bool { return m.ConsolidationType() != rebalancing.ConsolidationType })]
}

// disrupted names the nodes that the method would disrupt now.
func (env *environment) disrupted(method coredisruption.Method) (names []string) {
	for _, command := range env.Disrupt(method) {
		names = append(names, command.SourceNodeNames()...)
	}
	return names
}

func emptiness() *fakeMethod     { return &fakeMethod{reason: karpv1.DisruptionReasonEmpty} }
func consolidation() *fakeMethod { return &fakeMethod{reason: karpv1.DisruptionReasonUnderutilized} }
func repairMethod() *fakeMethod  { return &fakeMethod{reason: karpv1.DisruptionReasonUnhealthy} }
func drift() *fakeMethod         { return &fakeMethod{reason: karpv1.DisruptionReasonDrifted} }

// Methods tells core's methods apart by their reason. A new method or reason needs a decision there.
func TestCoreHasTheDisruptionMethodsThatWeWrap(t *testing.T) {
	env := newEnvironment(t)
	env.config.TTL = time.Hour
	ofCore := env.Stack.Methods(env.Context)

	var methods []string
	for _, method := range env.methods(ofCore...) {
		methods = append(methods, strings.TrimSpace(string(method.Reason())+" "+method.ConsolidationType()))
	}

	assert.Equal(t, []string{
		"Unhealthy", "Empty ttl", "Empty empty", "Drifted", "Drifted", "Drifted expiry", "Underutilized rebalance", "Underutilized multi", "Underutilized single",
	}, methods)
	assert.Len(t, ofCore, 6, "a method with another reason would be left out")
}

func TestNodePoolTotalsReachAWrappedMethod(t *testing.T) {
	method := consolidation()
	totals := map[string]coredisruption.NodePoolTotals{"default": {TotalCost: 1}}

	setter, ok := newEnvironment(t).wrap(method).(coredisruption.NodePoolTotalsSetter)
	require.True(t, ok)
	setter.SetNodePoolTotals(totals)

	assert.Equal(t, totals, method.totals)
}

func TestCoreRecordsWhyItsWrappedRepairHeldANodeBack(t *testing.T) {
	env := newEnvironment(t)
	env.Pool.Spec.Disruption.Budgets = []karpv1.Budget{{Nodes: "0", Reasons: []karpv1.DisruptionReason{karpv1.DisruptionReasonUnhealthy}}}
	env.Update(env.Pool)
	env.AddNode("broken", coretest.SmallPlan, time.Hour)
	var node corev1.Node
	require.NoError(t, env.Client.Get(env.Context, client.ObjectKey{Name: "broken"}, &node))
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: node.CreationTimestamp}}
	require.NoError(t, env.Cluster.UpdateNode(env.Context, &node))
	env.Clock.Step(2 * time.Hour)
	repair := env.wrap(env.Stack.Methods(env.Context)[0])

	_, err := coredisruption.NewController(
		env.Context, env.Clock, env.Client, env.CoreProvisioner(), env.Provider, env.Recorder, env.Cluster, env.Stack.Queue, nil,
		coredisruption.WithMethods(repair),
	).Reconcile(env.Context)

	require.NoError(t, err)
	assert.Equal(t, coredisruption.RepairBlockedBudget.Name, env.Cluster.DeepCopyNodes()[0].RepairBlockedReason())
}

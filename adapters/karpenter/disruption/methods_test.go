package disruption_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/disruption"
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

	config disruption.Config
}

func newEnvironment(t *testing.T) *environment {
	t.Helper()
	env := &environment{Environment: coretest.New(t)}
	env.config = disruption.Config{
		Clock: env.Clock, Client: env.Client, Recorder: env.Recorder, Snapshots: env.Snapshots, Teardowns: env.Fleet.TeardownTimes(), Moves: &disruption.Moves{},
		Judge: env.Purchases, Planner: env.Planner(reservation.NewPatcher(env.Client, env.Recorder)),
		CircuitBreaker: env.CircuitBreaker(), BillingPeriod: billing.Hour,
	}
	return env
}

// wrap returns the method behind its rules, or the TTL method if that is on.
func (env *environment) wrap(method coredisruption.Method) coredisruption.Method {
	methods := disruption.Methods([]coredisruption.Method{method}, env.config)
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
func repair() *fakeMethod        { return &fakeMethod{reason: karpv1.DisruptionReasonUnhealthy} }
func drift() *fakeMethod         { return &fakeMethod{reason: karpv1.DisruptionReasonDrifted} }

// Methods tells core's methods apart by their reason. A new method or reason needs a decision there.
func TestCoreHasTheDisruptionMethodsThatWeWrap(t *testing.T) {
	env := newEnvironment(t)
	env.config.TTL = time.Hour
	core := coredisruption.NewMethods(env.Context, env.Clock, env.Cluster, env.Client, env.Provisioner, env.Provider, env.Recorder, env.Queue)

	var methods []string
	for _, method := range disruption.Methods(core, env.config) {
		methods = append(methods, strings.TrimSpace(string(method.Reason())+" "+method.ConsolidationType()))
	}

	assert.Equal(t, []string{
		"Unhealthy", "Empty ttl", "Empty empty", "Drifted", "Drifted", "Drifted expiry", "Underutilized rebalance", "Underutilized multi", "Underutilized single",
	}, methods)
	assert.Len(t, core, 6, "a method with another reason would be left out")
}

func TestNodePoolTotalsReachAWrappedMethod(t *testing.T) {
	method := consolidation()
	totals := map[string]coredisruption.NodePoolTotals{"default": {TotalCost: 1}}

	setter, ok := newEnvironment(t).wrap(method).(coredisruption.NodePoolTotalsSetter)
	require.True(t, ok)
	setter.SetNodePoolTotals(totals)

	assert.Equal(t, totals, method.totals)
}

package core_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	coredisruption "sigs.k8s.io/karpenter/pkg/controllers/disruption"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
)

const (
	repair = karpv1.DisruptionReasonUnhealthy
	drift  = karpv1.DisruptionReasonDrifted
	price  = karpv1.DisruptionReasonUnderutilized
)

// passes runs the disruption controller with one method for each reason, on a cluster with one node.
type passes struct {
	*coretest.Environment

	t          *testing.T
	controller core.DisruptionController
	claim      *karpv1.NodeClaim
	ran        sets.Set[karpv1.DisruptionReason]
	// failure is what the methods return.
	failure error
}

type recordingMethod struct {
	passes *passes
	reason karpv1.DisruptionReason
}

func (m recordingMethod) ShouldDisrupt(context.Context, *coredisruption.Candidate) bool { return true }
func (m recordingMethod) Reason() karpv1.DisruptionReason                               { return m.reason }
func (m recordingMethod) Class() string                                                 { return coredisruption.GracefulDisruptionClass }
func (m recordingMethod) ConsolidationType() string                                     { return "" }

func (m recordingMethod) ComputeCommands(context.Context, map[string]int, ...*coredisruption.Candidate) ([]coredisruption.Command, error) {
	m.passes.ran.Insert(m.reason)
	return nil, m.passes.failure
}

// atRest has had its first pass, which runs every method.
func atRest(t *testing.T) *passes {
	t.Helper()
	p := &passes{Environment: coretest.New(t), t: t}
	p.Clock.SetTime(p.Clock.Now().Truncate(time.Minute).Add(time.Minute))
	p.claim = p.AddNode("node", coretest.SmallPlan, time.Hour)
	p.controller = core.NewDisruptionController(p.Stack, recordingMethod{p, repair}, recordingMethod{p, drift}, recordingMethod{p, price})
	p.expect(repair, drift, price)
	return p
}

// expect runs the next pass, ten seconds later.
func (p *passes) expect(reasons ...karpv1.DisruptionReason) {
	p.t.Helper()
	p.Clock.Step(10 * time.Second)
	p.ran = sets.New[karpv1.DisruptionReason]()
	result, err := p.controller.Reconcile(p.Context)
	require.ErrorIs(p.t, err, p.failure)
	assert.ElementsMatch(p.t, reasons, p.ran.UnsortedList())
	if err == nil {
		assert.Equal(p.t, 10*time.Second, result.RequeueAfter)
	}
}

func (p *passes) editNode(edit func(*corev1.Node)) {
	var node corev1.Node
	require.NoError(p.t, p.Client.Get(p.Context, client.ObjectKey{Name: "node"}, &node))
	edit(&node)
	require.NoError(p.t, p.Cluster.UpdateNode(p.Context, &node))
}

func TestWhileNothingChangesOnlyTheMethodsForPriceRunOnceAMinute(t *testing.T) {
	p := atRest(t)

	for range 4 {
		p.editNode(func(node *corev1.Node) { node.Status.Conditions[0].LastHeartbeatTime = metav1.NewTime(p.Clock.Now()) })
		p.expect()
	}
	p.expect(price)
	p.expect()
}

func TestAChangeEndsTheRestOfTheMethodsForPrice(t *testing.T) {
	for name, change := range map[string]func(*passes){
		"a pod or its budget changes":      func(p *passes) { p.controller.OnPodChange(p.Context) },
		"core has a reason to consolidate": func(p *passes) { p.Cluster.MarkUnconsolidated() },
		"a NodeClaim changes": func(p *passes) {
			p.claim.Labels["team"] = "a"
			p.Update(p.claim)
		},
		"a Node's annotation changes": func(p *passes) {
			p.editNode(func(node *corev1.Node) { metav1.SetMetaDataAnnotation(&node.ObjectMeta, "team", "a") })
		},
		"a method asks for it": func(p *passes) { p.Stack.ReconsiderAt(p.Clock.Now().Add(time.Second)) },
	} {
		t.Run(name, func(t *testing.T) {
			p := atRest(t)

			change(p)

			p.expect(price)
			p.expect()
		})
	}
}

func TestAPassThatFailsIsRepeated(t *testing.T) {
	p := atRest(t)
	p.Stack.ReconsiderAt(p.Clock.Now())
	p.failure = errors.New("the API server is away")
	p.expect(price)

	p.failure = nil

	p.expect(price)
	p.expect()
}

func TestDriftRunsInEveryPassWhileANodeHasDrifted(t *testing.T) {
	p := atRest(t)

	p.Drift(p.claim)

	p.expect(drift, price)
	p.expect(drift)
}

func TestRepairRunsWhileANodeIsPastItsTolerationAndOnceMore(t *testing.T) {
	p := atRest(t)
	setReady := func(status corev1.ConditionStatus) {
		p.editNode(func(node *corev1.Node) {
			node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastTransitionTime: metav1.NewTime(p.Clock.Now().Add(-time.Hour))}}
		})
	}

	setReady(corev1.ConditionFalse)
	p.expect(repair)
	p.expect(repair)
	setReady(corev1.ConditionTrue)
	p.expect(repair)
	p.expect()
}

package lifecycletracing

import (
	"context"
	"slices"
	"testing"
	"time"

	"github.com/awslabs/operatorpkg/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	certificatesv1 "k8s.io/api/certificates/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/event"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports/mocks"
)

type environment struct {
	*Controller

	queue  queue
	tracer *mocks.Tracer
	meter  *mocks.Meter
	// lists holds the options of each listing.
	lists []*client.ListOptions
}

func second(n int) time.Time { return time.Unix(2e9+int64(n), 0) }

// claimAt returns a NodeClaim that was created at second 0, and on which each condition became true at the second given.
func claimAt(conditions map[string]int) *karpv1.NodeClaim {
	claim := testenv.NodeClaim("web")
	claim.CreationTimestamp = metav1.NewTime(second(0))
	for name, at := range conditions {
		claim.Status.Conditions = append(claim.Status.Conditions, status.Condition{Type: name, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(second(at))})
	}
	return claim
}

// newEnvironment has the NodeClaim's certificate request from second 40, and another node's. It is now second 100.
func newEnvironment(t *testing.T) *environment {
	t.Helper()
	request := func(name string, at int) client.Object {
		r := &certificatesv1.CertificateSigningRequest{ObjectMeta: metav1.ObjectMeta{Name: name, CreationTimestamp: metav1.NewTime(second(at))}}
		r.Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Message: nodeclaim.Approval(testenv.NodeClaim(name))}}
		return r
	}
	env := &environment{tracer: mocks.NewTracer(t), meter: mocks.NewMeter(t), queue: workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[change]())}
	t.Cleanup(env.queue.ShutDown)
	kubeClient := testenv.Kubernetes(request("another", 20), request("web", 40)).WithIndex(&certificatesv1.CertificateSigningRequest{}, approvalIndex, approvals).
		WithInterceptorFuncs(interceptor.Funcs{List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			env.lists = append(env.lists, (&client.ListOptions{}).ApplyOptions(options))
			return c.List(ctx, list, options...)
		}}).Build()
	env.tracer.EXPECT().WithRootSpan(mock.Anything, mock.Anything).Return(t.Context()).Maybe()
	env.Controller = NewController(clocktesting.NewFakeClock(second(100)), kubeClient, env.tracer, env.meter)
	return env
}

func (env *environment) process(t *testing.T) {
	t.Helper()
	require.Equal(t, 1, env.queue.Len())
	require.Empty(t, env.lists, "the informer's handler must read nothing")
	next, _ := env.queue.Get()
	_, err := env.record(t.Context(), next)
	require.NoError(t, err)
}

func TestALaunchIsTimedOnceAndOutsideTheInformersHandler(t *testing.T) {
	env := newEnvironment(t)
	registered := claimAt(map[string]int{karpv1.ConditionTypeLaunched: 10, karpv1.ConditionTypeRegistered: 45})
	usable := claimAt(map[string]int{karpv1.ConditionTypeLaunched: 10, karpv1.ConditionTypeRegistered: 45, karpv1.ConditionTypeInitialized: 65})
	rebooting := claimAt(map[string]int{karpv1.ConditionTypeRebooting: 90})
	for phase, seconds := range map[string]time.Duration{"order": 10, "boot": 30, "certificate": 5, "initialize": 20, "total": 100} {
		env.meter.EXPECT().TimePhase(mock.Anything, phase, testenv.Name, seconds*time.Second).Once() //nolint:durationcheck // It is a number of seconds.
	}
	env.tracer.EXPECT().EndRootSpan(mock.Anything, nodeclaim.StartSpan(usable), mock.Anything).Once()

	for _, step := range [][2]*karpv1.NodeClaim{{registered, usable}, {usable, rebooting}, {rebooting, usable}} {
		env.onUpdate(t.Context(), event.UpdateEvent{ObjectOld: step[0], ObjectNew: step[1]}, env.queue)
	}
	env.process(t)

	require.Len(t, env.lists, 1)
	assert.NotNil(t, env.lists[0].FieldSelector, "only the node's own request is read")
}

func TestANodeClaimThatIsDeletedEarlyEndsBothTraces(t *testing.T) {
	env := newEnvironment(t)
	claim := claimAt(map[string]int{karpv1.ConditionTypeLaunched: 10, karpv1.ConditionTypeInstanceTerminating: 70})
	claim.DeletionTimestamp = new(metav1.NewTime(second(60)))
	env.tracer.EXPECT().EndRootSpan(mock.Anything, nodeclaim.StartSpan(claim), mock.MatchedBy(func(o ports.Outcome) bool { return o.Failure != "" })).Once()
	env.tracer.EXPECT().EndRootSpan(mock.Anything, nodeclaim.RemovalSpan(claim), mock.MatchedBy(func(o ports.Outcome) bool {
		return slices.Equal(o.Phases, []ports.Phase{{Name: "drain", From: second(60), Until: second(70)}, {Name: "stop and delete", From: second(70), Until: second(100)}})
	})).Once()

	env.onDelete(t.Context(), event.DeleteEvent{Object: claim}, env.queue)

	env.process(t)
}

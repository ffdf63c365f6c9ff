package nodeclaim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/utils/clock"
	clocktesting "k8s.io/utils/clock/testing"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclass"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/app/launch"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/repair"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
)

func TestFailuresOfDriftedNodeClaimsDoNotPauseTheNodeClass(t *testing.T) {
	for _, conditions := range [][]string{nil, {karpv1.ConditionTypeDrifted}} {
		class := testenv.NodeClass()
		pauses := launch.NewPauses()
		meter := &testenv.Meter{}
		subject := nodeclaim.NewTerminator(clock.RealClock{}, testenv.Kubernetes(class).Build(), &testenv.Recorder{}, pauses, meter)

		for _, name := range []string{"a", "b", "c"} {
			subject.RecordLaunchFailure(t.Context(), testenv.NodeClaim(name, conditions...), repair.Started, "no kubelet")
		}

		_, paused := pauses.Active(nodeclass.Version(class))
		assert.Equal(t, conditions == nil, paused)
		assert.Len(t, meter.Counted(ports.StartFailures, "progress"), 3)
	}
}

func TestSkippingTheDrainSetsCoresDeadlineToNow(t *testing.T) {
	claim := testenv.NodeClaim("a")
	now := time.Unix(2e9, 0)
	subject := nodeclaim.NewTerminator(clocktesting.NewFakeClock(now), testenv.Kubernetes(claim).Build(), nil, nil, nil)

	require.NoError(t, subject.SkipDrain(t.Context(), claim))

	deadline, _ := kube.Timestamp(claim, karpv1.NodeClaimTerminationTimestampAnnotationKey)
	assert.WithinDuration(t, now, deadline, 0)
}

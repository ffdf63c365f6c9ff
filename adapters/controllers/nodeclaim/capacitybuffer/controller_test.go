package capacitybuffer

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/internal/testenv"
)

type triggers []types.UID

func (t *triggers) Trigger(uid types.UID) { *t = append(*t, uid) }

func TestOnlyANodeThatIsStartingTriggersTheProvisioner(t *testing.T) {
	starting := testenv.NodeClaim("starting")
	assert.True(t, isStarting(starting))
	assert.False(t, isStarting(testenv.NodeClaim("usable", karpv1.ConditionTypeInitialized)))
	assert.False(t, isStarting(&karpv1.NodeClaim{}))

	var seen triggers
	_, err := (&Controller{&seen}).Reconcile(t.Context(), starting)

	require.NoError(t, err)
	assert.Equal(t, triggers{starting.UID}, seen)
}

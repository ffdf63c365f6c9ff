package driftevent_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/driftevent"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/coretest"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/drift"
)

func TestTheEventNamesTheFieldEvenForANodeOfAnOlderVersion(t *testing.T) {
	env := coretest.New(t)
	controller := driftevent.NewController(env.Client, env.Recorder, env.InstanceTypes)
	claim := env.AddNode("a", coretest.SmallPlan, time.Hour)
	claim.Annotations[karpv1.NodePoolHashAnnotationKey] = env.Pool.Hash()
	env.Update(claim)
	reconcile := func() {
		_, err := controller.Reconcile(env.Context, claim)
		require.NoError(t, err)
		require.NoError(t, env.Client.Get(env.Context, client.ObjectKeyFromObject(claim), claim))
	}
	reconcile()
	assert.Regexp(t, `^\{"nodeClass":\{.*"spec.storage":"[0-9a-f]{8}".*\},"nodePool":\{"spec.template.spec.nodeClassRef":"\d+"\}\}$`, claim.Annotations["karpenter.k8s.upcloud/field-hashes"])
	assert.Empty(t, env.Recorder.Messages("DriftDetected"))

	env.Class.Spec.UserData = "#!/bin/sh\necho secret"
	env.Update(env.Class)
	claim.StatusConditions().SetTrueWithReason(karpv1.ConditionTypeDrifted, string(drift.ClassChanged), "")
	reconcile()

	assert.Equal(t, []string{"The node is to be replaced, because spec.userData of UpCloudNodeClass default changed"}, env.Recorder.Messages("DriftDetected"))
}

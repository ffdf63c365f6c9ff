package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
)

func TestTheProvisioningConditionOfACapacityBuffer(t *testing.T) {
	for want, c := range map[string]struct {
		ready                      metav1.ConditionStatus
		replicas                   int32
		fitting, launching, failed int
	}{
		"NotReadyForProvisioning": {ready: metav1.ConditionFalse, replicas: 2, fitting: 2},
		"BufferEmpty":             {ready: metav1.ConditionTrue},
		"RequiresNewCapacity":     {ready: metav1.ConditionTrue, replicas: 2, fitting: 1, failed: 1},
		"FitsExistingCapacity":    {ready: metav1.ConditionTrue, replicas: 2, fitting: 2},
		"":                        {ready: metav1.ConditionTrue, replicas: 2, fitting: 1},
	} {
		buffer := &autoscalingv1beta1.CapacityBuffer{}
		buffer.Status.Replicas = &c.replicas
		buffer.Status.Conditions = []metav1.Condition{{Type: autoscalingv1beta1.ReadyForProvisioningCondition, Status: c.ready}}

		condition, known := provisioningCondition(buffer, c.fitting, c.launching, c.failed)

		assert.Equal(t, want, condition.Reason)
		assert.Equal(t, want != "", known, want)
		assert.Equal(t, want == "FitsExistingCapacity", condition.Status == metav1.ConditionTrue, want)
	}
}

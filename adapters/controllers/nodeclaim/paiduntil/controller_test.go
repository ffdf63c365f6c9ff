package paiduntil_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/controllers/nodeclaim/paiduntil"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/billing"
)

func TestPaidUntilMovesOnWithEachHourOnTheClaimAndItsNode(t *testing.T) {
	for age, hours := range map[time.Duration]int{10 * time.Minute: 1, 70 * time.Minute: 2} {
		from := time.Now().Add(-age).UTC()
		after := func(hours int) string { return from.Add(time.Duration(hours) * time.Hour).Format(time.RFC3339) }
		atLaunch := metav1.ObjectMeta{Name: "a", Annotations: map[string]string{v1alpha2.AnnotationPaidFrom: after(0), v1alpha2.AnnotationPaidUntil: after(1)}}
		claim := &karpv1.NodeClaim{ObjectMeta: *atLaunch.DeepCopy(), Status: karpv1.NodeClaimStatus{NodeName: "a"}}
		claim.StatusConditions().SetTrue(karpv1.ConditionTypeRegistered)
		node := &corev1.Node{ObjectMeta: atLaunch}
		kube := fake.NewClientBuilder().WithObjects(claim, node).Build()
		version := claim.ResourceVersion

		_, err := paiduntil.NewController(clock.RealClock{}, kube, billing.Hold(billing.Hour)).Reconcile(t.Context(), claim)

		require.NoError(t, err)
		for _, object := range []client.Object{claim, node} {
			require.NoError(t, kube.Get(t.Context(), client.ObjectKeyFromObject(object), object))
			assert.Equal(t, after(hours), object.GetAnnotations()[v1alpha2.AnnotationPaidUntil], "%T", object)
		}
		assert.Equal(t, hours > 1, claim.ResourceVersion != version, "the first hour needs no write")
	}
}

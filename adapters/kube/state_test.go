package kube_test

import (
	"errors"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
)

func TestTheStateIsSavedAndLoaded(t *testing.T) {
	store := kube.NewState(kubefake.NewClientset())
	parts, err := store.Load(t.Context())
	require.NoError(t, err)
	assert.Empty(t, parts)

	require.NoError(t, store.Save(t.Context(), map[string]string{"a": "1"}))
	require.NoError(t, store.Save(t.Context(), map[string]string{"b": "2"}))

	parts, err = store.Load(t.Context())
	require.NoError(t, err)
	assert.Equal(t, map[string]string{"b": "2"}, parts)
}

func TestAMissingRightIsToldFromOtherFailures(t *testing.T) {
	for failure, isDenied := range map[error]bool{apierrors.NewForbidden(corev1.Resource("configmaps"), "", nil): true, io.EOF: false} {
		api := kubefake.NewClientset()
		api.PrependReactor("*", "configmaps", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, failure })

		_, err := kube.NewState(api).Load(t.Context())

		require.ErrorContains(t, err, "kube-system/karpenter-upcloud-state")
		assert.Equal(t, isDenied, errors.Is(err, fault.Denied))
	}
}

package kube_test

import (
	"encoding/json"
	"errors"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/fault"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/ports"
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

// checkingVersions makes a fake refuse an apply with an old resourceVersion, as the API server does.
func checkingVersions() *kubefake.Clientset {
	api := kubefake.NewClientset()
	stored := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1"}}
	api.PrependReactor("*", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if apply, isApply := action.(clienttesting.PatchAction); isApply {
			sent := &corev1.ConfigMap{}
			if err := json.Unmarshal(apply.GetPatch(), sent); err != nil {
				return true, nil, err
			}
			if sent.ResourceVersion != "" && sent.ResourceVersion != stored.ResourceVersion {
				return true, nil, apierrors.NewConflict(corev1.Resource("configmaps"), kube.StateName, errors.New("modified"))
			}
			sent.ResourceVersion = stored.ResourceVersion + "0"
			stored = sent
		}
		return true, stored, nil
	})
	return api
}

func TestAFormerLeaderCannotOverwriteTheStateButALeaderOutlastsAnEdit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api := checkingVersions()
		first := kube.NewState(api)
		second := kube.NewState(api)
		stored := func() map[string]string {
			parts, err := kube.NewState(api).Load(t.Context())
			require.NoError(t, err)
			return parts
		}
		for _, store := range []ports.State{first, second} {
			_, err := store.Load(t.Context())
			require.NoError(t, err)
		}
		require.NoError(t, second.Save(t.Context(), map[string]string{"by": "second"}))

		// A process that has lost its lease exits within ten seconds.
		for range 12 {
			require.Error(t, first.Save(t.Context(), map[string]string{"by": "first"}))
			time.Sleep(time.Second)
		}
		assert.Equal(t, map[string]string{"by": "second"}, stored())

		time.Sleep(5 * time.Second)
		require.NoError(t, first.Save(t.Context(), map[string]string{"by": "first"}))
		assert.Equal(t, map[string]string{"by": "first"}, stored())
	})
}

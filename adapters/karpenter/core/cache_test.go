package core

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	cachetest "k8s.io/client-go/tools/cache/testing"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
)

func TestCachedPodsHaveNoManagedFields(t *testing.T) {
	source := cachetest.NewFakeControllerSource()
	defer source.Shutdown()
	source.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "web", ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubelet"}}}})
	pods := toolscache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, toolscache.Indexers{})
	informers := &informertest.FakeInformers{InformersByGVK: map[schema.GroupVersionKind]toolscache.SharedIndexInformer{
		corev1.SchemeGroupVersion.WithKind("Pod"): pods,
	}}

	require.NoError(t, dropManagedFields(t.Context(), informers, false))
	go pods.RunWithContext(t.Context())
	require.True(t, toolscache.WaitForCacheSync(t.Context().Done(), pods.HasSynced))

	require.Len(t, pods.GetStore().List(), 1)
	pod, isPod := pods.GetStore().List()[0].(*corev1.Pod)
	require.True(t, isPod)
	assert.Empty(t, pod.ManagedFields)
}

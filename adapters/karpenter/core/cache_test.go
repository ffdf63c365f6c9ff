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

func TestOnlyCachedPodsWithNoOwnerHaveManagedFields(t *testing.T) {
	source := cachetest.NewFakeControllerSource()
	defer source.Shutdown()
	for name, owners := range map[string][]metav1.OwnerReference{"owned": {{Controller: new(true)}}, "ownerless": nil} {
		source.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: owners, ManagedFields: []metav1.ManagedFieldsEntry{{Manager: "kubectl"}}}})
	}
	pods := toolscache.NewSharedIndexInformer(source, &corev1.Pod{}, 0, toolscache.Indexers{})
	informers := &informertest.FakeInformers{InformersByGVK: map[schema.GroupVersionKind]toolscache.SharedIndexInformer{
		corev1.SchemeGroupVersion.WithKind("Pod"): pods,
	}}

	require.NoError(t, dropManagedFields(t.Context(), informers, false))
	go pods.RunWithContext(t.Context())
	require.True(t, toolscache.WaitForCacheSync(t.Context().Done(), pods.HasSynced))

	require.Len(t, pods.GetStore().List(), 2)
	for _, object := range pods.GetStore().List() {
		pod, _ := object.(*corev1.Pod)
		assert.Equal(t, pod.Name == "owned", len(pod.ManagedFields) == 0, pod.Name)
	}
}

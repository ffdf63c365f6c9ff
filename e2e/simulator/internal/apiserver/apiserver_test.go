package apiserver_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
)

type fixture struct {
	kubernetes.Interface

	t      *testing.T
	server *apiserver.Server
	pods   corev1client.PodInterface
	kill   context.CancelFunc
}

func withServer(t *testing.T, test func(*testing.T, fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		life, kill := context.WithCancel(t.Context())
		defer kill()
		server := apiserver.New()
		api := kubernetes.NewForConfigOrDie(&rest.Config{Host: "http://127.0.0.1:1", Transport: server.Transport(life, "test"), QPS: -1})
		test(t, fixture{api, t, server, api.CoreV1().Pods("default"), kill})
	})
}

// addPod returns a Ready pod on the node "node".
func (f fixture) addPod(meta metav1.ObjectMeta) *corev1.Pod {
	pod, err := f.pods.Create(f.t.Context(), &corev1.Pod{ObjectMeta: meta, Spec: corev1.PodSpec{NodeName: "node"}}, metav1.CreateOptions{})
	require.NoError(f.t, err)
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}}
	pod, err = f.pods.UpdateStatus(f.t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(f.t, err)
	return pod
}

func (f fixture) stored(name string) *corev1.Pod {
	return apiserver.Get[*corev1.Pod](f.server, "default", name)
}

func TestAnUpdateNeedsTheCurrentVersionAndKeepsTheStatus(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		pod := f.addPod(metav1.ObjectMeta{Name: "web"})
		unchanged, err := f.pods.Update(t.Context(), pod, metav1.UpdateOptions{})
		require.NoError(t, err)
		assert.Equal(t, pod.ResourceVersion, unchanged.ResourceVersion)

		pod.Labels = map[string]string{"app": "web"}
		pod.Status.Phase = corev1.PodFailed
		_, err = f.pods.Update(t.Context(), pod, metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
		require.NoError(t, err)
		_, err = f.pods.Update(t.Context(), pod, metav1.UpdateOptions{})
		require.NoError(t, err)
		_, err = f.pods.Update(t.Context(), pod, metav1.UpdateOptions{})

		assert.True(t, apierrors.IsConflict(err))
		assert.Equal(t, pod.Labels, f.stored("web").Labels)
		assert.Equal(t, corev1.PodRunning, f.stored("web").Status.Phase)
	})
}

func TestADeletionWaitsForTheGracePeriodAndForFinalizers(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		pod := f.addPod(metav1.ObjectMeta{Name: "web", Finalizers: []string{"test/hold"}})

		require.NoError(t, f.pods.Delete(t.Context(), "web", metav1.DeleteOptions{}))
		assert.Equal(t, apiserver.Now().Add(30*time.Second), f.stored("web").DeletionTimestamp.Time)
		require.NoError(t, f.pods.Delete(t.Context(), "web", *metav1.NewDeleteOptions(0)))
		assert.NotNil(t, f.stored("web"))
		apiserver.Edit(f.server, "test", pod, func(pod *corev1.Pod) { pod.Finalizers = nil })
		assert.Nil(t, f.stored("web"))
	})
}

func TestAnObjectGoesWithItsOwnerEvenIfItIsCreatedLater(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		owner := f.addPod(metav1.ObjectMeta{Name: "owner"})
		create := func(name string) {
			meta := metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{{UID: owner.UID}}}
			_, err := f.pods.Create(t.Context(), &corev1.Pod{ObjectMeta: meta}, metav1.CreateOptions{})
			require.NoError(t, err)
		}
		create("early")
		synctest.Wait()
		require.NotNil(t, f.stored("early"))

		require.NoError(t, f.pods.Delete(t.Context(), "owner", *metav1.NewDeleteOptions(0)))
		create("late")
		synctest.Wait()

		assert.Empty(t, apiserver.List[*corev1.Pod](f.server))
	})
}

func TestAnEvictionKeepsToThePodDisruptionBudget(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		_, err := f.PolicyV1().PodDisruptionBudgets("default").Create(t.Context(), &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Name: "all"},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}, MinAvailable: new(intstr.FromInt32(1))},
			Status:     policyv1.PodDisruptionBudgetStatus{ObservedGeneration: 1, DisruptionsAllowed: 1},
		}, metav1.CreateOptions{})
		require.NoError(t, err)
		evict := func(name string) error {
			return f.pods.EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: f.addPod(metav1.ObjectMeta{Name: name}).ObjectMeta})
		}

		require.NoError(t, evict("first"))
		assert.True(t, apierrors.IsTooManyRequests(evict("second")))
		assert.NotNil(t, f.stored("first").DeletionTimestamp)
		assert.Nil(t, f.stored("second").DeletionTimestamp)
	})
}

func TestAWatchFollowsItsSelectorUntilItsClientIsKilled(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		events, err := f.pods.Watch(t.Context(), metav1.ListOptions{FieldSelector: "status.phase=Running"})
		require.NoError(t, err)
		pod := f.addPod(metav1.ObjectMeta{Name: "web"})
		apiserver.Edit(f.server, "test", pod, func(pod *corev1.Pod) { pod.Labels = map[string]string{"app": "web"} })
		apiserver.Edit(f.server, "test", pod, func(pod *corev1.Pod) { pod.Status.Phase = corev1.PodSucceeded })
		time.AfterFunc(time.Second, f.kill)

		var seen []watch.EventType
		for event := range events.ResultChan() {
			seen = append(seen, event.Type)
		}

		assert.Equal(t, []watch.EventType{watch.Added, watch.Modified, watch.Deleted}, seen)
		require.ErrorIs(t, f.pods.Delete(t.Context(), "web", metav1.DeleteOptions{}), context.Canceled)
		assert.NotNil(t, f.stored("web"))
	})
}

func TestAWatchThatHasMissedAChangeMustListAgain(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		f.addPod(metav1.ObjectMeta{Name: "web"})

		_, err := f.pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: "1"})

		assert.True(t, apierrors.IsResourceExpired(err))
	})
}

func TestAnApplyRemovesWhatItLeavesOutAndChecksItsVersion(t *testing.T) {
	withServer(t, func(t *testing.T, f fixture) {
		apply := func(version, key string) (*corev1.ConfigMap, error) {
			wanted := corev1apply.ConfigMap("state", "default").WithData(map[string]string{key: "value"}).WithResourceVersion(version)
			return f.CoreV1().ConfigMaps("default").Apply(t.Context(), wanted, metav1.ApplyOptions{FieldManager: "test"})
		}
		first, err := apply("", "old")
		require.NoError(t, err)

		second, err := apply(first.ResourceVersion, "new")
		require.NoError(t, err)
		_, err = apply(first.ResourceVersion, "stale")

		assert.Equal(t, map[string]string{"new": "value"}, second.Data)
		assert.True(t, apierrors.IsConflict(err))
	})
}

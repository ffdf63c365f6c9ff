package scenarios

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
)

// podWatch sees every change of every pod in the default namespace, in order. It groups pods by their label "app".
type podWatch struct {
	mu   sync.Mutex
	pods map[types.UID]*corev1.Pod
	// outages holds the app once for each time that its last Ready pod stopped being Ready.
	outages []string
	evicted map[types.UID]string
	// failure is set if the watch has missed a change.
	failure error
}

// watchPods must be called before the pods are created.
func (c *cluster) watchPods() *podWatch {
	c.t.Helper()
	pods := kubernetes.NewForConfigOrDie(c.Admin).CoreV1().Pods(corev1.NamespaceDefault)
	list, err := pods.List(c.t.Context(), metav1.ListOptions{})
	c.must(err)
	watcher, err := watchtools.NewRetryWatcherWithContext(c.t.Context(), list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	c.must(err)
	w := &podWatch{pods: map[types.UID]*corev1.Pod{}, evicted: map[types.UID]string{}}
	go w.follow(c.t.Context(), watcher)
	c.t.Cleanup(func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		c.must(w.failure)
	})
	return w
}

func (w *podWatch) follow(ctx context.Context, watcher *watchtools.RetryWatcher) {
	for event := range watcher.ResultChan() {
		w.mu.Lock()
		if pod, isPod := event.Object.(*corev1.Pod); isPod {
			w.record(pod, event.Type == watch.Deleted)
		} else if ctx.Err() == nil {
			w.failure = fmt.Errorf("the watch of pods has ended: %v", event.Object)
		}
		w.mu.Unlock()
	}
}

func (w *podWatch) record(pod *corev1.Pod, isDeleted bool) {
	app := pod.Labels["app"]
	wasServed := w.hasReadyPod(app)
	w.pods[pod.UID] = pod
	if isDeleted {
		delete(w.pods, pod.UID)
	}
	if wasServed && !w.hasReadyPod(app) {
		w.outages = append(w.outages, app)
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Reason == "EvictionByEvictionAPI" }) {
		w.evicted[pod.UID] = app
	}
}

func (w *podWatch) hasReadyPod(app string) bool {
	for _, pod := range w.pods {
		if pod.Labels["app"] == app && pod.DeletionTimestamp == nil && testbed.Ready(*pod) {
			return true
		}
	}
	return false
}

// outagesOf returns an app once for each time that it had no Ready pod.
func (w *podWatch) outagesOf(apps ...string) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.outages), func(app string) bool { return !slices.Contains(apps, app) })
}

func (w *podWatch) evictionsOf(app string) (count int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, each := range w.evicted {
		if each == app {
			count++
		}
	}
	return count
}

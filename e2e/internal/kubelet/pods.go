package kubelet

import (
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/tools/cache"
)

// Annotations by which a pod tells the simulated kubelet how its containers would behave.
const (
	// RunForAnnotation is a duration after which the pod succeeds.
	RunForAnnotation = "sandbox.karpenter.k8s.upcloud/run-for"
	// ReadyAfterAnnotation is how long the pod runs before it is Ready.
	ReadyAfterAnnotation = "sandbox.karpenter.k8s.upcloud/ready-after"
	// StopAfterAnnotation is how long the pod takes to stop, up to its grace period.
	StopAfterAnnotation = "sandbox.karpenter.k8s.upcloud/stop-after"
)

// RunPods starts and stops the node's pods until ctx ends. A pod starts when mounted returns true for it.
func (k *Kubelet) RunPods(ctx context.Context, mounted func(*corev1.Pod) bool) {
	// The version of each pod that is known to be out of date. Writing it again at every
	// resync would only cause conflicts, especially when the API server is already overloaded.
	outdated := map[types.UID]string{}
	sync := func(object any) {
		pod, ok := object.(*corev1.Pod)
		if !ok || k.frozen.Load() || outdated[pod.UID] == pod.ResourceVersion {
			return
		}
		delete(outdated, pod.UID)
		// Any other failure is retried at the next resync.
		if wrote, err := k.syncPod(ctx, pod.DeepCopy(), mounted); wrote || apierrors.IsConflict(err) {
			outdated[pod.UID] = pod.ResourceVersion
		}
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(k.api.CoreV1().RESTClient(), "pods", metav1.NamespaceAll, fields.OneTermEqualSelector("spec.nodeName", k.Name)),
		ObjectType:    &corev1.Pod{},
		ResyncPeriod:  time.Second,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: sync, UpdateFunc: func(_, object any) { sync(object) }},
	})
	informer.RunWithContext(ctx)
}

func (k *Kubelet) syncPod(ctx context.Context, pod *corev1.Pod, mounted func(*corev1.Pod) bool) (wrote bool, err error) {
	pods := k.api.CoreV1().Pods(pod.Namespace)
	runFor, runForErr := time.ParseDuration(pod.Annotations[RunForAnnotation])
	switch {
	case pod.DeletionTimestamp != nil && !hasStopped(pod):
		return false, nil
	case pod.DeletionTimestamp != nil:
		return false, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.Status.Phase == corev1.PodPending && mounted(pod):
		pod.Status.StartTime = new(metav1.Now())
		setPhase(pod, corev1.PodRunning)
	case pod.Status.Phase == corev1.PodRunning && runForErr == nil && time.Since(pod.Status.StartTime.Time) >= runFor:
		setPhase(pod, corev1.PodSucceeded)
	case pod.Status.Phase == corev1.PodRunning && passesProbes(pod) && !slices.ContainsFunc(pod.Status.Conditions, isReady):
		// The control plane clears the condition when it considers the node unhealthy.
		setPhase(pod, corev1.PodRunning)
	default:
		return false, nil
	}
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err == nil, err
}

func isReady(c corev1.PodCondition) bool {
	return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
}

func hasStopped(pod *corev1.Pod) bool {
	stopAfter, _ := time.ParseDuration(pod.Annotations[StopAfterAnnotation])
	grace := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
	signalled := pod.DeletionTimestamp.Add(-grace)
	return time.Since(signalled) >= min(preStopDelay(pod)+stopAfter, grace)
}

// preStopDelay supports one kind of hook, the command `sleep SECONDS`.
func preStopDelay(pod *corev1.Pod) (longest time.Duration) {
	for _, container := range pod.Spec.Containers {
		if hooks := container.Lifecycle; hooks != nil && hooks.PreStop != nil && hooks.PreStop.Exec != nil {
			_, seconds, _ := strings.Cut(strings.Join(hooks.PreStop.Exec.Command, " "), "sleep ")
			delay, _ := time.ParseDuration(seconds + "s")
			longest = max(longest, delay)
		}
	}
	return longest
}

// passesProbes assumes that a container listens only on the ports that it declares.
func passesProbes(pod *corev1.Pod) bool {
	readyAfter, _ := time.ParseDuration(pod.Annotations[ReadyAfterAnnotation])
	if time.Since(pod.Status.StartTime.Time) < readyAfter {
		return false
	}
	for _, container := range pod.Spec.Containers {
		if probe := container.ReadinessProbe; probe != nil && probe.HTTPGet != nil && !slices.ContainsFunc(container.Ports, func(port corev1.ContainerPort) bool {
			return probe.HTTPGet.Port == intstr.FromInt32(port.ContainerPort) || probe.HTTPGet.Port == intstr.FromString(port.Name)
		}) {
			return false
		}
	}
	return true
}

func setPhase(pod *corev1.Pod, phase corev1.PodPhase) {
	running := phase == corev1.PodRunning
	ready := corev1.ConditionFalse
	state := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Completed", FinishedAt: metav1.Now()}}
	if running {
		state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: *pod.Status.StartTime}}
	}
	if running && passesProbes(pod) {
		ready = corev1.ConditionTrue
	}
	pod.Status.Phase = phase
	pod.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: *pod.Status.StartTime},
		{Type: corev1.PodInitialized, Status: corev1.ConditionTrue, LastTransitionTime: *pod.Status.StartTime},
		{Type: corev1.ContainersReady, Status: ready, LastTransitionTime: metav1.Now()},
		{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()},
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses,
			corev1.ContainerStatus{Name: container.Name, Image: container.Image, Ready: ready == corev1.ConditionTrue, Started: &running, State: state})
	}
}

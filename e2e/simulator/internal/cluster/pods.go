package cluster

import (
	corev1 "k8s.io/api/core/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// IsAlive reports whether a pod has neither ended nor been told to.
func IsAlive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && !podutil.IsPodTerminal(pod)
}

// Serves reports whether a Service would send traffic to the pod.
func Serves(pod *corev1.Pod) bool { return IsAlive(pod) && podutil.IsPodReady(pod) }

// WasEnded reports whether a change has ended a pod that had not completed.
func WasEnded(before, after *corev1.Pod) bool {
	return IsAlive(before) && !IsAlive(after) && after.Status.Phase != corev1.PodSucceeded
}

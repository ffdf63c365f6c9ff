package core

import (
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/reservation"
)

// undoResize gives a pod that was resized in place at least the requests of its template.
// A pod that has grown keeps its size, because whatever resized it is likely to do so again.
func (c movingPodsClient) undoResize(ctx context.Context, pod *corev1.Pod) error {
	if !bool(c.mayReadWorkloads) || !mayBeResized(pod) {
		return nil
	}
	template, err := c.templateOf(ctx, pod)
	if err != nil {
		return err
	}
	// The cache may share the containers.
	pod.Spec = *pod.Spec.DeepCopy()
	raiseContainers(pod.Spec.InitContainers, template.InitContainers)
	raiseContainers(pod.Spec.Containers, template.Containers)
	if pod.Spec.Resources != nil && template.Resources != nil {
		raise(pod.Spec.Resources, *template.Resources)
	}
	return nil
}

// mayBeResized is false for a pod that differs from its template only by admission, which will change the next pod too.
// Each change of a pod's spec raises its generation, and we make one for each reservation.
func mayBeResized(pod *corev1.Pod) bool {
	return podutils.IsActive(pod) && pod.Generation > int64(1+len(reservation.OfPod(pod)))
}

// templateOf returns an empty spec if the template is not known.
func (c movingPodsClient) templateOf(ctx context.Context, pod *corev1.Pod) (corev1.PodSpec, error) {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return corev1.PodSpec{}, nil
	}
	key := client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}
	switch owner.Kind {
	case "ReplicaSet":
		var set appsv1.ReplicaSet
		err := c.Get(ctx, key, &set)
		return set.Spec.Template.Spec, client.IgnoreNotFound(err)
	case "StatefulSet":
		var set appsv1.StatefulSet
		err := c.Get(ctx, key, &set)
		return set.Spec.Template.Spec, client.IgnoreNotFound(err)
	}
	return corev1.PodSpec{}, nil
}

func raiseContainers(containers, templates []corev1.Container) {
	for _, template := range templates {
		if i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == template.Name }); i >= 0 {
			raise(&containers[i].Resources, template.Resources)
		}
	}
}

// raise takes a limit for a missing request, as the API server does for a pod but not for a template.
func raise(own *corev1.ResourceRequirements, template corev1.ResourceRequirements) {
	requests := corev1.ResourceList{}
	maps.Copy(requests, template.Limits)
	maps.Copy(requests, template.Requests)
	own.Requests = resources.MaxResources(own.Requests, requests)
}

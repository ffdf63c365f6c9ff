package snapshot

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// The API server's defaults.
const defaultProgressDeadline = 600

var defaultSurge = intstr.FromString("25%")

// workloadIndex finds each pod's workload, and describes each workload once.
type workloadIndex struct {
	isReadable  bool
	replicaSets map[client.ObjectKey]*appsv1.ReplicaSet
	deployments map[types.UID]*appsv1.Deployment
	// wanted holds the ReplicaSets that should have pods, by their owner.
	wanted map[types.UID][]*appsv1.ReplicaSet
	// byHash holds the Services that select on a pod's template, by their namespace.
	byHash map[string][]*corev1.Service

	byID   map[string]*protection.Workload
	owners map[*protection.Workload]metav1.OwnerReference
}

func indexWorkloads(objects *Objects) workloadIndex {
	index := workloadIndex{
		isReadable:  objects.HasWorkloads,
		replicaSets: map[client.ObjectKey]*appsv1.ReplicaSet{},
		deployments: lo.KeyBy(lo.ToSlicePtr(objects.Deployments.Items), (*appsv1.Deployment).GetUID),
		wanted:      map[types.UID][]*appsv1.ReplicaSet{},
		byHash:      map[string][]*corev1.Service{},
		byID:        map[string]*protection.Workload{},
		owners:      map[*protection.Workload]metav1.OwnerReference{},
	}
	for _, set := range lo.ToSlicePtr(objects.ReplicaSets.Items) {
		index.replicaSets[client.ObjectKeyFromObject(set)] = set
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && ptr.Deref(set.Spec.Replicas, 1) > 0 {
			index.wanted[owner.UID] = append(index.wanted[owner.UID], set)
		}
	}
	for _, service := range lo.ToSlicePtr(objects.Services.Items) {
		if service.Spec.Selector[appsv1.DefaultDeploymentUniqueLabelKey] != "" {
			index.byHash[service.Namespace] = append(index.byHash[service.Namespace], service)
		}
	}
	return index
}

// of returns nil for a pod with no owner, and for a released pod whose ReplicaSet is gone.
func (x workloadIndex) of(pod *corev1.Pod) *protection.Workload {
	owner := podspec.ControllerOf(pod)
	if owner == nil {
		return nil
	}
	if owner.Kind != "ReplicaSet" {
		return x.named(pod.Namespace, *owner)
	}
	set := x.replicaSets[client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}]
	switch {
	case x.isReadable && podspec.IsReleased(pod) && x.isGone(set):
		return nil
	case set != nil:
		return x.ofReplicaSet(set, pod)
	}
	workload := x.named(pod.Namespace, *owner)
	if pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] == "" {
		return workload
	}
	// A ReplicaSet that is missing from a list is newer than that list, or has just been deleted.
	workload.Succession = protection.InRollout
	if !x.isReadable {
		workload.Succession = protection.Unreadable
	}
	return workload
}

// isGone includes a ReplicaSet that is about to be deleted with its Deployment, because it may not adopt a pod in time.
func (x workloadIndex) isGone(set *appsv1.ReplicaSet) bool {
	if set == nil || set.DeletionTimestamp != nil {
		return true
	}
	owner := metav1.GetControllerOfNoCopy(set)
	if owner == nil {
		return false
	}
	deployment := x.deployments[owner.UID]
	return deployment == nil || slices.Contains(deployment.Finalizers, metav1.FinalizerDeleteDependents)
}

func (x workloadIndex) named(namespace string, owner metav1.OwnerReference) *protection.Workload {
	workload := x.byID[string(owner.UID)]
	if workload == nil {
		workload = &protection.Workload{ID: string(owner.UID), Name: owner.Kind + " " + namespace + "/" + owner.Name}
		x.byID[workload.ID] = workload
		x.owners[workload] = owner
	}
	return workload
}

func (x workloadIndex) ofReplicaSet(set *appsv1.ReplicaSet, pod *corev1.Pod) *protection.Workload {
	owner := metav1.GetControllerOfNoCopy(set)
	if owner == nil {
		return x.named(set.Namespace, metav1.OwnerReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: set.Name, UID: set.UID})
	}
	workload := x.named(set.Namespace, *owner)
	deployment := x.deployments[owner.UID]
	if deployment == nil {
		return workload
	}
	if len(workload.Pods) == 0 {
		workload.Replicas = int(ptr.Deref(deployment.Spec.Replicas, 1))
		workload.MinReady = time.Duration(deployment.Spec.MinReadySeconds) * time.Second
		workload.ProgressDeadline = time.Duration(ptr.Deref(deployment.Spec.ProgressDeadlineSeconds, defaultProgressDeadline)) * time.Second
		workload.Succession = x.successionOf(deployment)
	}
	// The pod belongs to an earlier revision, so its ReplicaSet would start no successor.
	if ptr.Deref(set.Spec.Replicas, 1) == 0 && pod.DeletionTimestamp == nil && workload.Succession == protection.Surge {
		workload.Succession = protection.InRollout
	}
	return workload
}

func (x workloadIndex) successionOf(deployment *appsv1.Deployment) protection.Succession {
	wanted := x.wanted[deployment.UID]
	switch {
	case !allowsSurge(deployment) || slices.ContainsFunc(wanted, x.isSelectedByHash):
		return protection.NoSurge
	case len(wanted) != 1:
		return protection.InRollout
	case slices.ContainsFunc(wanted[0].Status.Conditions, isCreateFailure):
		return protection.CreatesNoPods
	}
	return protection.Surge
}

func allowsSurge(deployment *appsv1.Deployment) bool {
	strategy := deployment.Spec.Strategy
	surge := &defaultSurge
	if strategy.RollingUpdate != nil {
		surge = cmp.Or(strategy.RollingUpdate.MaxSurge, surge)
	}
	pods, err := intstr.GetScaledValueFromIntOrPercent(surge, 1, true)
	return strategy.Type != appsv1.RecreateDeploymentStrategyType && err == nil && pods > 0
}

// isSelectedByHash reports whether a Service would stop sending traffic to a released pod.
func (x workloadIndex) isSelectedByHash(set *appsv1.ReplicaSet) bool {
	return slices.ContainsFunc(x.byHash[set.Namespace], func(service *corev1.Service) bool {
		return labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(set.Spec.Template.Labels))
	})
}

func isCreateFailure(condition appsv1.ReplicaSetCondition) bool {
	return condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Status == corev1.ConditionTrue
}

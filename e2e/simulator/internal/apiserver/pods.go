package apiserver

import (
	"cmp"
	"errors"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
)

// ReasonEvicted is that of the condition DisruptionTarget on a pod that was evicted.
const ReasonEvicted = "EvictionByEvictionAPI"

func (s *Server) bind(r request, pod *corev1.Pod) error {
	var binding corev1.Binding
	if err := decodeInto(r.body, &binding); err != nil {
		return err
	}
	if pod.Spec.NodeName != "" || pod.DeletionTimestamp != nil || cmp.Or(binding.UID, pod.UID) != pod.UID {
		return s.conflict(pod, "the pod is bound, being deleted, or another of the same name")
	}
	next := pod.DeepCopy()
	next.Spec.NodeName = binding.Target.Name
	next.Status.NominatedNodeName = ""
	SetPodCondition(next, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue})
	// Unlike an update, a binding does not raise the generation.
	s.commit(Change{r.actor, pod, next})
	return nil
}

// SetPodCondition adds or replaces a condition, and sets the time of its transition.
func SetPodCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	podutil.UpdatePodCondition(&pod.Status, &condition)
	_, stored := podutil.GetPodCondition(&pod.Status, condition.Type)
	stored.LastTransitionTime = stored.LastTransitionTime.Rfc3339Copy()
}

func (s *Server) evict(r request, pod *corev1.Pod) error {
	var eviction policyv1.Eviction
	if err := decodeInto(r.body, &eviction); err != nil {
		return err
	}
	options := cmp.Or(eviction.DeleteOptions, &metav1.DeleteOptions{})
	if err := s.checkPreconditions(pod, options); err != nil {
		return err
	}
	if err := s.takeFromBudget(r.actor, pod); err != nil {
		return err
	}
	next := markedDeleted(pod, options.GracePeriodSeconds).(*corev1.Pod)
	SetPodCondition(next, corev1.PodCondition{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, Reason: ReasonEvicted})
	s.replace(r.actor, pod, next)
	return nil
}

// takeFromBudget counts an eviction against the pod's PodDisruptionBudget. Kubernetes' disruption controller keeps the rest of that status.
func (s *Server) takeFromBudget(actor Actor, pod *corev1.Pod) error {
	budgets := slices.DeleteFunc(inNamespace[*policyv1.PodDisruptionBudget](s, pod.Namespace), func(budget *policyv1.PodDisruptionBudget) bool {
		selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
		return err != nil || !selector.Matches(labels.Set(pod.Labels))
	})
	if len(budgets) == 0 || pod.Status.Phase != corev1.PodRunning || pod.DeletionTimestamp != nil {
		return nil
	}
	budget := budgets[0]
	switch {
	case len(budgets) > 1:
		return apierrors.NewInternalError(errSeveralBudgets)
	case !podutil.IsPodReady(pod) && allowsUnhealthyPods(budget):
		return nil
	case budget.Status.ObservedGeneration < budget.Generation, budget.Status.DisruptionsAllowed <= 0:
		return apierrors.NewTooManyRequests("Cannot evict pod as it would violate the pod's disruption budget.", 0)
	}
	next := budget.DeepCopy()
	next.Status.DisruptionsAllowed--
	next.Status.DisruptedPods = lo.Assign(next.Status.DisruptedPods, map[string]metav1.Time{pod.Name: Now()})
	s.replace(actor, budget, next)
	return nil
}

var errSeveralBudgets = errors.New("this pod has more than one PodDisruptionBudget, which the eviction subresource does not support")

func allowsUnhealthyPods(budget *policyv1.PodDisruptionBudget) bool {
	isHealthy := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
	return isHealthy || lo.FromPtr(budget.Spec.UnhealthyPodEvictionPolicy) == policyv1.AlwaysAllow
}

package apiserver

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/kubernetes/pkg/apis/core/v1/helper/qos"
	schedulinghelpers "k8s.io/kubernetes/pkg/apis/scheduling/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// defaultTolerationSeconds is how long a pod stays on a node that is not Ready.
const defaultTolerationSeconds = 300

// admit does to a new object what kube-apiserver's strategies and default admission plugins do, as far as it affects scheduling.
func (s *Server) admit(object client.Object) error {
	if s.kindOf(object).crd != nil {
		fieldOf(object, "Status").SetZero()
	}
	switch object := object.(type) {
	case *corev1.Pod:
		s.applyLimitRanges(object)
		tolerateUnreadyNodes(object)
		object.Status = corev1.PodStatus{Phase: corev1.PodPending, QOSClass: qos.ComputePodQOS(object)}
		return s.resolvePriority(object)
	case *corev1.Node:
		object.Spec.Taints = append(object.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	case *corev1.Secret:
		object.Data = lo.Assign(object.Data, lo.MapValues(object.StringData, func(text, _ string) []byte { return []byte(text) }))
		object.StringData = nil
	case *batchv1.Job:
		object.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{batchv1.ControllerUidLabel: string(object.UID)}}
		object.Spec.Template.Labels = lo.Assign(object.Spec.Template.Labels, object.Spec.Selector.MatchLabels, map[string]string{batchv1.JobNameLabel: object.Name})
	}
	return nil
}

func (s *Server) applyLimitRanges(pod *corev1.Pod) {
	for _, limitRange := range inNamespace[*corev1.LimitRange](s, pod.Namespace) {
		for _, item := range limitRange.Spec.Limits {
			if item.Type != corev1.LimitTypeContainer {
				continue
			}
			for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
				for i := range containers {
					resources := &containers[i].Resources
					resources.Requests = lo.Assign(item.DefaultRequest, resources.Requests)
					resources.Limits = lo.Assign(item.Default, resources.Limits)
				}
			}
		}
	}
}

func tolerateUnreadyNodes(pod *corev1.Pod) {
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		covers := func(t corev1.Toleration) bool {
			return cmp.Or(t.Key, key) == key && cmp.Or(t.Effect, corev1.TaintEffectNoExecute) == corev1.TaintEffectNoExecute
		}
		if !slices.ContainsFunc(pod.Spec.Tolerations, covers) {
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
				Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(defaultTolerationSeconds)),
			})
		}
	}
}

func (s *Server) resolvePriority(pod *corev1.Pod) error {
	name := pod.Spec.PriorityClassName
	classes := slices.Concat(schedulinghelpers.SystemPriorityClasses(), inNamespace[*schedulingv1.PriorityClass](s, ""))
	class, found := lo.Find(classes, func(c *schedulingv1.PriorityClass) bool { return c.Name == name || name == "" && c.GlobalDefault })
	if !found && name != "" {
		return fmt.Errorf("no PriorityClass with name %s was found", name)
	}
	class = cmp.Or(class, &schedulingv1.PriorityClass{})
	pod.Spec.Priority = new(class.Value)
	pod.Spec.PreemptionPolicy = cmp.Or(class.PreemptionPolicy, new(corev1.PreemptLowerPriority))
	return nil
}

// inNamespace is List for a caller that holds the lock.
func inNamespace[T client.Object](s *Server, namespace string) (found []T) {
	var none T
	for _, object := range s.kindOf(none).sorted(func(o client.Object) bool { return o.GetNamespace() == namespace }) {
		found = append(found, object.(T))
	}
	return found
}

// Package reservation keeps a new node for the pods that it was launched for.
//
// The node registers with a taint whose value is its own, and its pods are given a toleration of that value.
// kube-scheduler still binds every pod. All state is in the cluster, so a restart loses nothing.
package reservation

import (
	"crypto/rand"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/karpenter/pkg/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/reservation"
)

// NewID returns the value of a new reservation.
func NewID() string { return strings.ToLower(rand.Text()[:12]) }

// IsReserved takes the labels of a Node or a NodeClaim. A NodeClaim keeps its label after the reservation has ended.
func IsReserved(labels map[string]string) bool { return labels[v1alpha2.ReservationKey] != "" }

// Taint is the taint of a reserved node.
func Taint(id string) corev1.Taint {
	return corev1.Taint{Key: v1alpha2.ReservationKey, Value: id, Effect: corev1.TaintEffectNoSchedule}
}

// Toleration is what a pod of a reserved node is given.
func Toleration(id string) corev1.Toleration {
	return corev1.Toleration{Key: v1alpha2.ReservationKey, Operator: corev1.TolerationOpEqual, Value: id, Effect: corev1.TaintEffectNoSchedule}
}

// Tolerates reports whether the pod may run on the reserved node. A pod that tolerates every taint does.
func Tolerates(pod *corev1.Pod, id string) bool {
	return scheduling.Taints{Taint(id)}.ToleratesPod(pod) == nil
}

// OfPod returns the reservations that the pod was given, the newest first.
func OfPod(pod *corev1.Pod) (ids []string) {
	for _, toleration := range slices.Backward(pod.Spec.Tolerations) {
		if toleration.Key == v1alpha2.ReservationKey {
			ids = append(ids, toleration.Value)
		}
	}
	return ids
}

// Apply changes a reserved Node so that it admits these pods. It leaves a cordon that someone else has set.
func Apply(node *corev1.Node, admission reservation.Admission) {
	id := node.Labels[v1alpha2.ReservationKey]
	_, wasCordoned := node.Labels[v1alpha2.LabelCordonedForDaemonSets]
	// A reserved Node always has the taint or our cordon, which the command for a rollback relies on.
	isCordonedByOthers := node.Spec.Unschedulable && !wasCordoned
	losesTaint := admission == reservation.AdmitAll || admission == reservation.AdmitDaemonSets && !isCordonedByOthers
	kube.SetTaint(node, Taint(id), !losesTaint)
	if admission == reservation.AdmitDaemonSets && !node.Spec.Unschedulable {
		node.Spec.Unschedulable = true
		node.Labels[v1alpha2.LabelCordonedForDaemonSets] = "true"
	}
	if admission != reservation.AdmitDaemonSets && wasCordoned {
		node.Spec.Unschedulable = false
		delete(node.Labels, v1alpha2.LabelCordonedForDaemonSets)
	}
	if admission == reservation.AdmitAll {
		delete(node.Labels, v1alpha2.ReservationKey)
	}
}

// HoldOf reads a NodeClaim's annotations.
func HoldOf(annotations map[string]string) reservation.Hold {
	return reservation.Hold(annotations[v1alpha2.AnnotationReservationHold])
}

// TaintsAfterRelease returns the Node's taints as they will be once any reservation has ended.
func TaintsAfterRelease(node *corev1.Node) []corev1.Taint {
	isCordoned := node.Spec.Unschedulable && node.Labels[v1alpha2.LabelCordonedForDaemonSets] == ""
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		// Kubernetes removes the taint of a cordon a moment after the cordon.
		return t.Key == v1alpha2.ReservationKey || t.Key == corev1.TaintNodeUnschedulable && !isCordoned
	})
}

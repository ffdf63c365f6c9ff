package reservation

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
)

// manifestTools begin the field managers of the tools that create a pod from a manifest, and may send that manifest again.
var manifestTools = []string{"kubectl", "helm", "HashiCorp", "terraform", "Terraform"}

// IsPatchable is false for a pod that must not be given a toleration.
//
// Kubernetes refuses a manifest that lacks one of its pod's tolerations, so an applied pod could not be applied again.
// Another scheduler may remember that a reserved node has refused a pod, and then not try its siblings there.
func IsPatchable(pod *corev1.Pod) bool { return !podspec.HasOtherScheduler(pod) && !isApplied(pod) }

func isApplied(pod *corev1.Pod) bool {
	if metav1.GetControllerOfNoCopy(pod) != nil {
		return false
	}
	return pod.Annotations[corev1.LastAppliedConfigAnnotation] != "" || slices.ContainsFunc(pod.ManagedFields, isFromManifest)
}

func isFromManifest(entry metav1.ManagedFieldsEntry) bool {
	isTool := slices.ContainsFunc(manifestTools, func(prefix string) bool { return strings.HasPrefix(entry.Manager, prefix) })
	return entry.Subresource == "" && (isTool || entry.Operation == metav1.ManagedFieldsOperationApply)
}

package reservation

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	autoscalingv1beta1 "sigs.k8s.io/karpenter/pkg/apis/autoscaling/v1beta1"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
)

// Shape identifies pods by their owner and their requests. A pod that replaces an evicted one has the same shape.
type Shape string

// ShapeOf returns the pod's shape. Shapes are stored on NodeClaims, so the way that they are computed never changes.
func ShapeOf(pod *corev1.Pod) Shape {
	owner := pod.Annotations[autoscalingv1beta1.BufferNameAnnotation]
	if ref := podspec.ControllerOf(pod); ref != nil {
		owner += "/" + ref.Kind + "/" + ref.Name
	}
	requests := resources.Ceiling(pod).Requests
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %d %d", pod.Namespace, owner, requests.Cpu().MilliValue(), requests.Memory().Value()))
	return Shape(hex.EncodeToString(sum[:5]))
}

// PlannedPods is how many pods of each shape a node was launched for.
type PlannedPods map[Shape]int

// Plan counts the pods.
func Plan(pods []*corev1.Pod) PlannedPods { return lo.CountValuesBy(pods, ShapeOf) }

// Encode returns the value of v1alpha2.AnnotationPlannedPods.
func (p PlannedPods) Encode() string {
	text, _ := json.Marshal(p) //nolint:errchkjson // A map of strings to numbers always encodes.
	return string(text)
}

// Planned reads v1alpha2.AnnotationPlannedPods. A value that someone has damaged counts as no plan, which only affects placement.
func Planned(annotations map[string]string) PlannedPods {
	var planned PlannedPods
	if err := json.Unmarshal([]byte(annotations[v1alpha2.AnnotationPlannedPods]), &planned); err != nil {
		return nil
	}
	return planned
}

// Without returns the planned pods that are still missing from a node that has these.
func (p PlannedPods) Without(bound []*corev1.Pod) PlannedPods {
	missing := maps.Clone(p)
	for shape, count := range Plan(bound) {
		if missing[shape] > count {
			missing[shape] -= count
		} else {
			delete(missing, shape)
		}
	}
	return missing
}

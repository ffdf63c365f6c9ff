package savings

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	podutils "sigs.k8s.io/karpenter/pkg/utils/pod"
	"sigs.k8s.io/karpenter/pkg/utils/resources"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/cli/internal/workloads"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/snapshot"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/advice"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/protection"
)

// controllerRequests are the chart's defaults.
var controllerRequests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("200m"), corev1.ResourceMemory: resource.MustParse("256Mi")}

// PinnedPod is a pod that cannot move to Karpenter's nodes.
type PinnedPod struct {
	Pod    string `json:"pod"`
	Reason string `json:"reason"`
}

func isController(pod *corev1.Pod) bool {
	return pod.Labels["app.kubernetes.io/name"] == "karpenter-upcloud"
}

// findPods keeps the pods that run on a node, and warns of what it leaves out.
func (c *comparison) findPods() {
	pending := 0
	withoutRequests := sets.New[string]()
	for i := range c.cluster.pods.Items {
		switch pod := &c.cluster.pods.Items[i]; {
		case !podutils.IsActive(pod):
		case !podutils.IsScheduled(pod):
			pending++
		default:
			c.pods = append(c.pods, pod)
			if !podspec.IsPerNode(pod) && !workloads.HasRequests(&pod.Spec) {
				withoutRequests.Insert(client.ObjectKeyFromObject(pod).String())
			}
		}
	}
	if pending > 0 {
		c.warn("Pending pods are in neither fleet, and Karpenter would buy nodes for them. There are %d.", pending)
	}
	if len(withoutRequests) > 0 {
		c.warn("Pods with no requests are packed as if they used nothing, so the saving may be too high. Set requests on %s.", advice.Truncate(sets.List(withoutRequests), 5))
	}
	if c.cluster.hasBuffers {
		c.warn("CapacityBuffers are not counted. Karpenter would keep more spare room.")
	}
}

// findReasonsToStay marks the pods of node groups that the controller would not move for price either.
// A workload's last Ready pods are not among them, because an operator can move those with a rollout.
func (c *comparison) findReasonsToStay() {
	c.snapshot = snapshot.NewSnapshot(&snapshot.Objects{Pods: c.cluster.pods, Nodes: c.cluster.nodes, Volumes: c.cluster.volumes}, nil, time.Now())
	var ending []string
	for _, source := range c.pods {
		pod := c.snapshot.Pod(source)
		if pod == nil || c.groupNodes[source.Spec.NodeName] == nil {
			continue
		}
		cause := pod.Pins()
		c.reasons[source.UID] = reasonsToStay[cause]
		if isController(source) {
			c.reasons[source.UID] = "it is the controller"
		} else if cause == protection.RunsToCompletion {
			ending = append(ending, pod.Name)
		}
	}
	if len(ending) > 0 {
		c.warn("Pods that run to completion keep their nodes, so the saving may be higher once they have ended: %s.", advice.Truncate(ending, 5))
	}
}

var reasonsToStay = map[protection.Cause]string{
	protection.NoOwner:           "nothing would create it again after a drain",
	protection.NodeDisk:          "its volume is on the node's own disk",
	protection.RunsToCompletion:  "a drain would lose its work, because it runs to completion",
	protection.NotSafe:           "it is marked safe-to-evict: false",
	protection.ScaleDownDisabled: "its node is marked scale-down-disabled",
}

// evicted is the pod as its controller would create it again.
func evicted(pod *corev1.Pod) *corev1.Pod {
	again := &corev1.Pod{ObjectMeta: *pod.ObjectMeta.DeepCopy(), Spec: *pod.Spec.DeepCopy()}
	again.Spec.NodeName = ""
	return again
}

// keepNode returns the pods that stay on a node that is kept. If the controller has no room beside them, it preempts the last ones.
func (c *comparison) keepNode(node *corev1.Node, needsController bool) (staying []*corev1.Pod) {
	var movable []*corev1.Pod
	for _, pod := range c.pods {
		switch {
		case pod.Spec.NodeName != node.Name:
		case podspec.IsPerNode(pod) || c.reasons[pod.UID] != "":
			staying = append(staying, pod)
		default:
			movable = append(movable, pod)
		}
	}
	if !needsController {
		return append(staying, movable...)
	}
	staying = append(staying, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "karpenter", Name: "controller-on-" + node.Name},
		Spec:       corev1.PodSpec{NodeName: node.Name, Containers: []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: controllerRequests}}}},
	})
	for _, pod := range movable {
		if more := append(slices.Clone(staying), pod); resources.Fits(resources.RequestsForPods(more...), node.Status.Allocatable) {
			staying = more
		}
	}
	return staying
}

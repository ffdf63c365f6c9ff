package chaos

import (
	"path"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/nodeclaim"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/v1alpha2"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/internal/testbed"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/apiserver"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/cluster"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/e2e/simulator/internal/controlplane"
)

// Cluster Autoscaler's annotations.
const (
	safeToEvict       = "cluster-autoscaler.kubernetes.io/safe-to-evict"
	scaleDownDisabled = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
)

// noticeTime is what the controller's cache may take to see a new volume or annotation.
const noticeTime = time.Second

// checkRemoval is called when the controller deletes the NodeClaim of a node.
func (k *checker) checkRemoval(node string) {
	if k.lost.Has(node) {
		return
	}
	isOld := func(since time.Time) bool { return !since.IsZero() && time.Since(since) > noticeTime }
	k.check("a node with a local volume was removed", !isOld(k.pinnedAt[node]), node)
	if k.isForPrice(node) && !k.waived.Has(node) {
		k.check("a node with scale-down-disabled was removed for price", !isOld(k.keptAt[node]), node)
	}
}

// isForPrice is true unless the node has drifted or expired.
func (k *checker) isForPrice(node string) bool {
	claim := k.claimOfNode[node].DeepCopy()
	lifetime := claim.Spec.ExpireAfter.Duration
	isExpired := lifetime != nil && time.Since(claim.CreationTimestamp.Time) >= *lifetime
	return !isExpired && !claim.StatusConditions().IsTrue(karpv1.ConditionTypeDrifted)
}

func (k *checker) checkPod(actor apiserver.Actor, before, after *corev1.Pod) {
	if before.Spec.NodeName == "" && after.Spec.NodeName != "" {
		k.noteOvertaking(after, k.makeUpFor(after))
	}
	if cluster.WasEnded(before, after) {
		k.noteEnd(before, after, actor == cluster.Controller && testbed.Running(*before) && !k.waived.Has(before.Spec.NodeName))
	}
	hasEnded := testbed.Running(*before) && cluster.WasEnded(before, after)
	if !hasEnded || ownerKind(before) == "DaemonSet" || k.waived.Has(before.Spec.NodeName) {
		return
	}
	// A kubelet fails its pods when its server shuts down, and Kubernetes removes those of a node that is gone.
	k.check("a pod ended because its node went without a drain", after.Status.Phase != corev1.PodFailed && actor != controlplane.NodeControllers, after.Name, after.Spec.NodeName)
	if actor == cluster.Controller {
		k.checkMove(before, after)
	}
}

// checkMove is called when the controller ends a running pod.
func (k *checker) checkMove(pod, after *corev1.Pod) {
	node := pod.Spec.NodeName
	deployment := k.deployments[pod.Labels["app"]]
	isReleased := pod.Labels[v1alpha2.LabelReleasedHash] != ""
	if isReleased && (deployment == nil || *deployment.Spec.Replicas == 0) {
		return
	}
	_, disruption := podutil.GetPodCondition(&after.Status, corev1.DisruptionTarget)
	isEvicted := disruption != nil && disruption.Reason == apiserver.ReasonEvicted
	// A rollout that has removed the ReplicaSet would have deleted the pod in the same way.
	isOrphan := isReleased && k.replicaSets[deployment.Name+"-"+pod.Labels[v1alpha2.LabelReleasedHash]] == nil
	k.check("a pod was deleted without an eviction, past its PodDisruptionBudget", isEvicted || isOrphan, pod.Name, node)
	k.check("a pod that runs to completion was evicted", pod.Spec.RestartPolicy == corev1.RestartPolicyAlways, pod.Name, node)
	k.check("a pod with no owner was evicted", ownerKind(pod) != "" || isReleased, pod.Name, node)
	if k.isForPrice(node) {
		k.check("a pod that is not safe-to-evict was evicted for price", pod.Annotations[safeToEvict] != "false", pod.Name, node)
	}
	k.checkLastReady(pod, deployment)
}

func (k *checker) checkLastReady(pod *corev1.Pod, deployment *appsv1.Deployment) {
	if !cluster.Serves(pod) || deployment != nil && *deployment.Spec.Replicas == 0 {
		return
	}
	isServed := k.readyPods(pod.Labels["app"]) > 0
	switch {
	case deployment != nil && allowsSuccessors(deployment):
		k.check("a Deployment's last Ready pod was evicted before its successor was Ready", isServed, pod.Name, pod.Spec.NodeName)
	case k.isForPrice(pod.Spec.NodeName):
		k.check("a workload's last Ready pod was evicted for price", isServed, pod.Name, pod.Spec.NodeName)
	case !isServed:
		k.checkReplacementOfLastPod(pod)
	}
	k.lastEvictions[pod.Labels["app"]] = eviction{node: pod.Spec.NodeName, at: time.Now()}
}

type eviction struct {
	node string
	at   time.Time
}

// togetherWithin is the longest time between two evictions that did not wait for each other.
const togetherWithin = 5 * time.Second

// checkReplacementOfLastPod is called when drift or expiry leaves a workload that gets no successors with no Ready pod.
func (k *checker) checkReplacementOfLastPod(pod *corev1.Pod) {
	node := pod.Spec.NodeName
	earlier := k.lastEvictions[pod.Labels["app"]]
	k.check("a workload's last Ready pods were evicted together", earlier.node != node || time.Since(earlier.at) > togetherWithin, pod.Name, node)
	server := path.Base(k.claimOfNode[node].Status.ProviderID)
	// An earlier move that has failed may have left a replacement, which this one does not need.
	moveBegan := nodeclaim.TrueSince(k.claimOfNode[node], karpv1.ConditionTypeDisruptionReason)
	isStarting := lo.SomeBy(lo.Values(k.claims), func(claim *karpv1.NodeClaim) bool {
		isInitialized := claim.DeepCopy().StatusConditions().IsTrue(karpv1.ConditionTypeInitialized)
		isOfThisMove := strings.Contains(claim.Annotations[v1alpha2.AnnotationReplaces], server) && !claim.CreationTimestamp.Time.Before(moveBegan.Truncate(time.Second))
		return !isInitialized && claim.DeletionTimestamp == nil && isOfThisMove
	})
	k.check("a workload's last Ready pod was evicted before the new node was ready", !isStarting, pod.Name, node)
}

// allowsSuccessors is false during a rollout, when a pod's ReplicaSet may make no other.
func allowsSuccessors(d *appsv1.Deployment) bool {
	return d.Spec.Strategy.Type == appsv1.RollingUpdateDeploymentStrategyType && d.Status.UpdatedReplicas == d.Status.Replicas
}

func (k *checker) readyPods(app string) (count int) {
	for _, pod := range k.pods {
		if pod.Labels["app"] == app && cluster.Serves(pod) {
			count++
		}
	}
	return count
}

func ownerKind(pod *corev1.Pod) string {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.Kind
	}
	return ""
}

package purchase

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	karpv1 "sigs.k8s.io/karpenter/pkg/apis/v1"
	corescheduling "sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling"

	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/karpenter/core"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/adapters/kube/podspec"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/backoff"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/offer"
	"github.com/karpenterproviderupcloud/karpenter-provider-upcloud/domain/waste"
)

var numbers = regexp.MustCompile(`\d+`)

// gangOf identifies the pods that a scheduler may start only together.
func gangOf(pod *corev1.Pod) string {
	owner := cmp.Or(metav1.GetControllerOfNoCopy(pod), &metav1.OwnerReference{})
	return fmt.Sprint(pod.Spec.SchedulerName, " ", pod.Namespace, " ", owner.UID)
}

// heldBackSubject changes with the scheduler's reason. The numbers in that are left out, because they count nodes and pods.
func heldBackSubject(pod *corev1.Pod) waste.Subject {
	return waste.OfHeldBack(digest(gangOf(pod) + WorkloadOf(pod) + numbers.ReplaceAllString(podspec.SchedulerMessage(pod), "")))
}

func (t *Tracker) heldBack(pod *corev1.Pod) offer.Obstacle {
	if !podspec.HasOtherScheduler(pod) || pod.Spec.NodeName != "" {
		return offer.Obstacle{}
	}
	record, isPaused := t.breaker.Paused(heldBackSubject(pod))
	if !isPaused {
		return offer.Obstacle{}
	}
	return offer.Obstacle{Reason: backoff.HeldByScheduler, Message: fmt.Sprintf(
		"its scheduler %s left it pending although a node had room, and says %.300q; %s", pod.Spec.SchedulerName, podspec.SchedulerMessage(pod), record.ExplainEnd())}
}

// reviewOtherSchedulers pauses the pods that have had room on a usable node for a while, unless their gang still waits for a node.
func (t *Tracker) reviewOtherSchedulers(ctx context.Context, results corescheduling.Results) (anyPaused bool, _ error) {
	earlier := t.hasRoomSince
	t.hasRoomSince = map[types.UID]time.Time{}
	waiting := gangsWithStartingNodes(results)
	for _, node := range results.ExistingNodes {
		for _, pod := range node.Pods {
			if !node.Managed() || !podspec.HasOtherScheduler(pod) || pod.Spec.NodeName != "" || core.IsVirtualPod(pod) || waiting.Has(gangOf(pod)) {
				continue
			}
			t.hasRoomSince[pod.UID] = cmp.Or(earlier[pod.UID], t.clock.Now())
			if t.clock.Since(t.hasRoomSince[pod.UID]) < waste.HeldBackAfter {
				continue
			}
			versions, err := t.versions(ctx)
			if err != nil {
				return false, err
			}
			pool := node.Labels()[karpv1.NodePoolLabelKey]
			t.breaker.HoldBack(heldBackSubject(pod), pool, versions[pool])
			anyPaused = true
		}
	}
	return anyPaused, nil
}

func gangsWithStartingNodes(results corescheduling.Results) sets.Set[string] {
	pods := core.PodsOf(results.NewNodeClaims)
	for _, node := range results.ExistingNodes {
		if !node.Initialized() {
			pods = append(pods, node.Pods...)
		}
	}
	gangs := sets.New[string]()
	for _, pod := range pods {
		if podspec.HasOtherScheduler(pod) {
			gangs.Insert(gangOf(pod))
		}
	}
	return gangs
}
